#include "base/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "base/check.h"

namespace rush {

std::shared_ptr<std::byte> allocate(int64_t size) {
  // Weights and arenas are streamed through on every call, and huge pages spare that most of its TLB misses.
  constexpr int64_t kHugePage = int64_t{2} << 20;
  const bool huge = size >= kHugePage;
  void* memory = nullptr;
  check(size >= 0 && posix_memalign(&memory, huge ? kHugePage : kAlignment, std::max<int64_t>(size, 1)) == 0,
        "out of memory: could not allocate {} bytes", size);
  if (huge) madvise(memory, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), std::free};
}

}  // namespace rush
