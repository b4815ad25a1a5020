#include "base/slab.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/integers.h"
#include "base/memory.h"
#include "base/sanitizers.h"

namespace rush {
namespace {

constexpr int64_t kSmallestSlab = 4 * kHugePage;

void give_back_pages(std::byte* start, int64_t size) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t skipped = (0 - reinterpret_cast<uintptr_t>(start)) % page;
  if (size >= skipped + page) madvise(start + skipped, (size - skipped) / page * page, MADV_DONTNEED);
}

/// Null if the system has no room for it.
std::shared_ptr<std::byte> reserve_huge_pages(int64_t size) {
  const int64_t mapped = size + kHugePage;
  void* memory = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  std::byte* start = static_cast<std::byte*>(memory) + (0 - reinterpret_cast<uintptr_t>(memory)) % kHugePage;
  madvise(start, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {start, [memory, mapped](std::byte*) { munmap(memory, mapped); }};
}

}  // namespace

Slab::~Slab() {
  if (start_) give_back_pages(start_.get() + used_, most_bytes_ - used_);
}

std::shared_ptr<std::byte> Slab::take(int64_t size) {
  if (kAddressesAreChecked || most_bytes_ < kSmallestSlab || size > most_bytes_ - used_) return allocate(size);
  if (!start_) start_ = reserve_huge_pages(most_bytes_);
  if (!start_) return allocate(size);
  auto release = [whole = start_, size, charge = Charge(size)](std::byte* block) mutable {
    if (whole.use_count() > 1) give_back_pages(block, size);
    whole.reset();
    charge = {};
  };
  return {start_.get() + std::exchange(used_, used_ + round_up(size, kAlignment)), std::move(release)};
}

}  // namespace rush
