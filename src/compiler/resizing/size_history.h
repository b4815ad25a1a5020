#pragma once

#include "compiler/resizing/resizer.h"

namespace rush::compiler {

/// What one region's conversions have shown about its sizes. It is immutable, so any number of threads may use it.
class SizeHistory {
 public:
  /// `earlier` may be null.
  SizeHistory(const SizeHistory* earlier, Sample sample);

  /// What the first of its resizers that suits the region gives.
  std::optional<Conversion> resize(const Environment& environment, const Region& region, Found& found) const;

 private:
  Sample last_;
  std::vector<std::shared_ptr<const Resizer>> resizers_;  // The latest first.
};

}  // namespace rush::compiler
