#include "compiler/arena_layout.h"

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
  if (const auto best = by_size_.lower_bound({size, 0}); best != by_size_.end()) {
    const auto [room, offset] = *best;
    remove_gap(offset);
    if (room > size) add_gap(offset + size, room - size);
    return offset;
  }
  int64_t offset = size_;
  if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
    offset = gaps_.rbegin()->first;
    remove_gap(offset);
  }
  size_ = checked_add(offset, size);
  return offset;
}

void ArenaLayout::give_back(int64_t offset, int64_t size) {
  if (size == 0) return;
  int64_t end = offset + padded(size);
  if (const auto after = gaps_.find(end); after != gaps_.end()) {
    end += after->second;
    remove_gap(after->first);
  }
  if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
    --before;
    if (before->first + before->second == offset) {
      offset = before->first;
      remove_gap(offset);
    }
  }
  add_gap(offset, end - offset);
}

void ArenaLayout::add_gap(int64_t offset, int64_t size) {
  gaps_.emplace(offset, size);
  by_size_.emplace(size, offset);
}

void ArenaLayout::remove_gap(int64_t offset) {
  by_size_.erase({gaps_.at(offset), offset});
  gaps_.erase(offset);
}

}  // namespace rush::compiler
