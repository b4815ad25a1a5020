#include "core/layout.h"

#include <algorithm>
#include <ranges>

#include "base/check.h"
#include "core/format.h"

namespace rush {

int64_t wrap_dim(int64_t dim, int64_t rank) {
  const int64_t count = std::max<int64_t>(rank, 1);
  check(dim >= -count && dim < count, "dimension {} is out of range for a tensor of {} dimensions", dim, rank);
  return dim < 0 ? dim + count : dim;
}

Dims broadcast_sizes(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims result = a.size() < b.size() ? b : a;
  for (int64_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = result[result.size() - shorter.size() + i];
    check(size == shorter[i] || size == 1 || shorter[i] == 1, "the shapes {} and {} don't broadcast", a, b);
    if (size == 1) size = shorter[i];
  }
  return result;
}

Dims broadcast_strides(const TensorType& type, const Dims& sizes) {
  const int64_t added = sizes.size() - type.sizes.size();
  check(added >= 0, "the shape {} doesn't broadcast to {}", type.sizes, sizes);
  Dims strides = Dims::filled(sizes.size(), 0);
  for (int64_t i = 0; i < type.sizes.size(); ++i) {
    const bool same = type.sizes[i] == sizes[added + i];
    check(same || type.sizes[i] == 1, "the shape {} doesn't broadcast to {}", type.sizes, sizes);
    if (same) strides[added + i] = type.strides[i];
  }
  return strides;
}

Dims dense_strides(const Dims& sizes, const Dims& order) {
  Dims strides = sizes;
  int64_t stride = 1;
  for (int64_t i = order.size() - 1; i >= 0; --i) {
    strides[order[i]] = stride;
    stride = checked_mul(stride, std::max<int64_t>(sizes[order[i]], 1));
  }
  return strides;
}

Dims contiguous_strides(const Dims& sizes) {
  Dims strides = sizes;
  int64_t stride = 1;
  for (int64_t& size : std::views::reverse(strides))
    stride = checked_mul(stride, std::max<int64_t>(std::exchange(size, stride), 1));
  return strides;
}

Dims channels_last_strides(const Dims& sizes) {
  Dims order = Dims::range(sizes.size());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return dense_strides(sizes, order);
}

Dims memory_order(const TensorType& type) { return memory_order(type.sizes, type.strides); }

Dims memory_order(const Dims& sizes, const Dims& strides) {
  Dims order = Dims::range(sizes.size());
  // Among equal strides, a dimension of size 1 can only be the inner one.
  const auto key = [&](int64_t d) { return std::tuple(-strides[d], sizes[d] == 1, d); };
  if (!std::ranges::is_sorted(order, {}, key)) std::ranges::sort(order, {}, key);
  return order;
}

bool lies_as(const TensorType& type, const Dims& strides) {
  for (int64_t d = 0; d < strides.size(); ++d) {
    if (type.sizes[d] != 1 && type.strides[d] != strides[d]) return type.sizes.contains(0);
  }
  return true;
}

bool is_dense(const TensorType& type) { return lies_as(type, dense_strides(type.sizes, memory_order(type))); }

bool is_expanded(const TensorType& type) {
  for (int64_t d = 0; d < type.sizes.size(); ++d) {
    if (type.sizes[d] > 1 && type.strides[d] == 0) return !type.sizes.contains(0);
  }
  return false;
}

Dims distinct_sizes(const TensorType& type) {
  Dims sizes = type.sizes;
  for (int64_t d = 0; d < sizes.size(); ++d) {
    if (type.strides[d] == 0) sizes[d] = std::min<int64_t>(sizes[d], 1);
  }
  return sizes;
}

int64_t extent(const TensorType& type) {
  check(type.sizes.size() == type.strides.size(), "the sizes {} and the strides {} differ in length", type.sizes,
        type.strides);
  int64_t last = 0;
  for (int64_t d = 0; d < type.sizes.size(); ++d) {
    check(type.sizes[d] >= 0, "the shape {} has a negative size", type.sizes);
    check(type.strides[d] >= 0, "the strides {} include a negative one", type.strides);
    if (type.sizes[d] > 0) last = checked_add(last, checked_mul(type.sizes[d] - 1, type.strides[d]));
  }
  return type.sizes.contains(0) ? 0 : checked_add(last, 1);
}

}  // namespace rush
