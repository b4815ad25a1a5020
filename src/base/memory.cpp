#include "base/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>

#include "base/budget.h"
#include "base/check.h"
#include "base/integers.h"
#include "base/sanitizers.h"

namespace rush {
namespace {

/// It aligns by hand. glibc can't fit an aligned block into the gap that one of the same size has left, so a model that
/// returns a tensor of 200 kB on each call would make the heap grow by megabytes.
std::shared_ptr<std::byte> allocate_small(size_t size, Charge charge) {
  const size_t padded = size + kAlignment;
  auto* block = static_cast<std::byte*>(take_block(padded));
  auto release = [block, padded, charge = std::move(charge)](std::byte*) mutable {
    give_back_block(block, padded);
    charge = {};
  };
  return {block + (0 - reinterpret_cast<uintptr_t>(block)) % kAlignment, std::move(release), Recycling<std::byte>()};
}

constexpr int64_t kLargestReused = int64_t{32} << 20;  // glibc maps anything larger afresh.

/// Rounds up in eight steps to each doubling. A tensor that grows a little with each call, as a cache does, then fits
/// the block that its forerunner left. Otherwise it would get new pages each time, which cost several times its copy.
int64_t reusable_size(int64_t size) {
  if (size > kLargestReused) return size;
  return round_up(size, static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size / 16 + 1))));
}

/// glibc unmaps a block that is aligned to a huge page as soon as it is freed, and clearing a new one's pages takes as
/// long as a simple operator does. So the last two are kept. Each has its size in its first word.
class SpareBlocks {
 public:
  void keep(void* block, int64_t size) {
    *static_cast<int64_t*>(block) = size;
    for (std::atomic<void*>& slot : slots_) {
      if (block != nullptr) block = slot.exchange(block);
    }
    std::free(block);
  }

  /// Null if none has that size. All are then freed, so that they don't add to the peak.
  void* take(int64_t size) {
    for (std::atomic<void*>& slot : slots_) {
      void* block = slot.exchange(nullptr);
      if (block != nullptr && *static_cast<int64_t*>(block) == size) return block;
      std::free(block);
    }
    return nullptr;
  }

 private:
  std::atomic<void*> slots_[2] = {};
};

constinit SpareBlocks spare_blocks;

std::shared_ptr<std::byte> allocate_large(int64_t size, Charge charge) {
  const bool huge = size >= kHugePage;
  const int64_t room = kAddressesAreChecked ? std::max<int64_t>(size, 1) : reusable_size(size);
  void* memory = huge ? spare_blocks.take(room) : nullptr;
  if (memory == nullptr) {
    check(posix_memalign(&memory, huge ? kHugePage : kAlignment, room) == 0,
          "out of memory: could not allocate {} bytes", size);
    if (huge) madvise(memory, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
  const bool is_kept = huge && room <= kLargestReused && !kAddressesAreChecked;
  auto release = [is_kept, room, charge = std::move(charge)](std::byte* bytes) mutable {
    is_kept ? spare_blocks.keep(bytes, room) : std::free(bytes);
    charge = {};
  };
  return {static_cast<std::byte*>(memory), std::move(release)};
}

}  // namespace

std::shared_ptr<std::byte> allocate(int64_t size) {
  check(size >= 0, "out of memory: could not allocate {} bytes", size);
  if (kAddressesAreChecked || size >= kHugePage) return allocate_large(size, Charge(size));
  return allocate_small(size <= kLargestRecycled - kAlignment ? size : reusable_size(size), Charge(size));
}

}  // namespace rush
