#include "compiler/constants/weight_cache.h"

#include "base/memory.h"
#include "core/format.h"
#include "core/layout.h"
#include "core/storage.h"

namespace rush::runtime {
namespace {

using Slot = ops::Step::Slot;

std::shared_ptr<std::byte> compute(const ops::Step& step, const Slot& slot) {
  const Slot& source = step.slots()[slot.link];
  const std::shared_ptr<std::byte> intermediate = source.kind == Slot::Kind::Derived ? compute(step, source) : nullptr;
  std::shared_ptr<std::byte> bytes = allocate(slot.bytes);
  slot.transform(bytes.get(), intermediate ? intermediate.get() : source.tensor.bytes());
  return bytes;
}

}  // namespace

std::shared_ptr<std::byte> WeightCache::derive(const ops::Step& step, int slot) {
  // The address is a sound key: a plan that holds the entry also holds the step, and with it the source.
  const Slot& derived = step.slots()[slot];
  const Tensor& source = derived.tensor;
  const std::string key =
      fmt::format("{} {} {} {}{}{}", static_cast<const void*>(source.storage().get()), source.storage()->version(),
                  source.offset(), source.type(), source.strides(), derived.packing_format);

  const std::lock_guard lock(mutex_);
  if (entries_.size() >= next_sweep_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * entries_.size() + 64;
  }
  std::weak_ptr<std::byte>& entry = entries_[key];
  std::shared_ptr<std::byte> bytes = entry.lock();
  if (bytes) return bytes;
  entry = bytes = compute(step, derived);
  // Bools are mended where they lie when they are loaded.
  if (drops_pages_ && source.dtype() != DType::Bool && source.numel() > 0) {
    const int64_t width = size_of(source.dtype());
    source.storage()->drop_pages(source.offset() * width, extent(source.type()) * width);
  }
  return bytes;
}

}  // namespace rush::runtime
