#include "compiler/cache/block_cache.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/memory.h"
#include "base/try_push_back.h"

namespace rush::compiler {

std::shared_ptr<Storage> BlockCache::allocate(int64_t size) {
  constexpr int64_t kSmallest = 64 << 10;
  if (size < kSmallest) return Storage::allocate(size);
  Block block = take(size);
  std::byte* const data = block.memory.get();
  auto give_back = [home = weak_from_this(), block = std::move(block)](const std::byte*) mutable {
    if (const std::shared_ptr<BlockCache> cache = home.lock()) {
      const std::lock_guard lock(cache->mutex_);
      try_push_back(cache->spares_, std::move(block));
    }
    block = {};
  };
  return make_recycled<Storage>(data, size, std::shared_ptr<const std::byte>(data, std::move(give_back)));
}

BlockCache::Block BlockCache::take(int64_t size) {
  std::vector<Block> freed;
  {
    const std::lock_guard lock(mutex_);
    // Of those that waste least, the latest is the likeliest to be in the processor's caches.
    const auto latest_first = std::views::reverse(spares_);
    const auto waste = [&](const Block& spare) { return spare.size >= size ? spare.size - size : INT64_MAX; };
    const auto best = std::ranges::min_element(latest_first, {}, waste);
    if (best != latest_first.end() && waste(*best) <= size / 4) {
      Block block = std::move(*best);
      spares_.erase(std::next(best).base());
      return block;
    }
    for (int64_t room = 0; room < size && freed.size() < spares_.size();)
      room += freed.emplace_back(std::move(spares_[freed.size()])).size;
    spares_.erase(spares_.begin(), spares_.begin() + freed.size());
  }
  freed.clear();
  return {rush::allocate(size), size};
}

bool BlockCache::reclaim() {
  std::vector<Block> freed;
  const std::lock_guard lock(mutex_);
  freed.swap(spares_);
  return !freed.empty();
}

}  // namespace rush::compiler
