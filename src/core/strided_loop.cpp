#include "core/strided_loop.h"

#include <algorithm>

#include "base/parallel.h"
#include "core/layout.h"

namespace rush {

StridedLoop::StridedLoop(const Dims& sizes, std::span<const Dims> strides)
    : strides_(strides.size()), numel_(sizes.product()) {
  for (const int64_t d : memory_order(sizes, strides[0])) {
    if (sizes[d] == 1) continue;
    bool merges = !sizes_.empty();
    for (size_t a = 0; merges && a < strides.size(); ++a) merges = strides_[a].back() == strides[a][d] * sizes[d];
    if (merges) {
      sizes_.back() *= sizes[d];
      for (size_t a = 0; a < strides.size(); ++a) strides_[a].back() = strides[a][d];
    } else {
      sizes_.push_back(sizes[d]);
      for (size_t a = 0; a < strides.size(); ++a) strides_[a].push_back(strides[a][d]);
    }
  }
  if (sizes_.empty()) {
    sizes_ = {1};
    std::fill(strides_.begin(), strides_.end(), Dims{1});
  }
}

void StridedLoop::keep_outer(int64_t rank) {
  sizes_ = rank > 0 ? sizes_.slice(0, rank) : Dims{1};
  for (Dims& strides : strides_) strides = rank > 0 ? strides.slice(0, rank) : Dims{0};
  numel_ = sizes_.product();
}

void StridedLoop::visit(int64_t begin, int64_t end, RowFunction row) const {
  if (begin >= end) return;
  Dims index = sizes_;
  Dims offsets = Dims::filled(strides_.size(), 0);
  const auto move = [&](int64_t d, int64_t by) {
    index[d] += by;
    for (size_t a = 0; a < strides_.size(); ++a) offsets[a] += by * strides_[a][d];
  };
  const int64_t inner = sizes_.size() - 1;
  for (int64_t d = inner, rest = begin; d >= 0; rest /= sizes_[d--]) {
    index[d] = 0;
    move(d, rest % sizes_[d]);
  }
  while (true) {
    const int64_t count = std::min(sizes_[inner] - index[inner], end - begin);
    row(offsets.data(), count);
    begin += count;
    if (begin == end) return;
    int64_t d = inner;
    do {
      move(d, -index[d]);
      --d;
    } while (index[d] + 1 == sizes_[d]);
    move(d, 1);
  }
}

void StridedLoop::visit_in_parallel(int64_t cost, RowFunction row) const {
  parallel_for(numel_, cost, [&](int64_t begin, int64_t end) { visit(begin, end, row); });
}

}  // namespace rush
