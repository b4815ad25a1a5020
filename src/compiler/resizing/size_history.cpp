#include "compiler/resizing/size_history.h"

namespace rush::compiler {

SizeHistory::SizeHistory(const SizeHistory* earlier, Sample sample) : last_(std::move(sample)) {
  // A region may take several paths, as for a batch of one and for larger ones.
  constexpr size_t kMostResizers = 4;
  if (earlier == nullptr) return;
  resizers_ = earlier->resizers_;
  if (auto resizer = Resizer::between(earlier->last_, last_)) resizers_.insert(resizers_.begin(), std::move(resizer));
  if (resizers_.size() > kMostResizers) resizers_.pop_back();
}

std::optional<Conversion> SizeHistory::resize(const Environment& environment, const Region& region,
                                              Found& found) const {
  for (const std::shared_ptr<const Resizer>& resizer : resizers_) {
    if (std::optional<Conversion> conversion = resizer->resize(environment, region, found)) return conversion;
  }
  return std::nullopt;
}

}  // namespace rush::compiler
