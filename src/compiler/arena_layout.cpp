#include "compiler/arena_layout.h"

#include <algorithm>

#include "base/check.h"
#include "base/integers.h"
#include "base/memory.h"

namespace rush::compiler {
namespace {

int64_t padded(int64_t size) { return checked_mul(ceil_div(size, kAlignment), kAlignment); }

}  // namespace

int64_t ArenaLayout::take(int64_t size) {
  size = padded(size);
  if (size == 0) return 0;
  const auto waste = [&](const Gap& gap) { return gap.end - gap.begin >= size ? gap.end - gap.begin : INT64_MAX; };
  if (const auto best = std::ranges::min_element(gaps_, {}, waste); best != gaps_.end() && waste(*best) < INT64_MAX) {
    const int64_t offset = best->begin;
    best->begin += size;
    if (best->begin == best->end) gaps_.erase(best);
    return offset;
  }
  int64_t offset = size_;
  if (!gaps_.empty() && gaps_.back().end == size_) {
    offset = gaps_.back().begin;
    gaps_.pop_back();
  }
  size_ = checked_add(offset, size);
  return offset;
}

void ArenaLayout::give_back(int64_t offset, int64_t size) {
  if (size == 0) return;
  Gap gap{offset, offset + padded(size)};
  auto next = std::ranges::lower_bound(gaps_, offset, {}, &Gap::begin);
  if (next != gaps_.end() && next->begin == gap.end) {
    gap.end = next->end;
    next = gaps_.erase(next);
  }
  if (next != gaps_.begin() && std::prev(next)->end == gap.begin) {
    std::prev(next)->end = gap.end;
  } else {
    gaps_.insert(next, gap);
  }
}

}  // namespace rush::compiler
