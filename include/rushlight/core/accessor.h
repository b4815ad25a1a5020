#pragma once

#include <cstddef>
#include <cstdint>

#include "rushlight/core/array_ref.h"

// The stand-in for libtorch shares this header, so it is C++17.

namespace rush {

/// A tensor's elements by their positions, as in `a[i][j]`, at the cost of a pointer's. Positions aren't checked.
template <typename T, size_t kRank>
class TensorAccessor {
 public:
  static_assert(kRank > 0, "a tensor with no dimensions has no positions. Use item()");

  TensorAccessor(T* data, const int64_t* sizes, const int64_t* strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  decltype(auto) operator[](int64_t position) const {
    if constexpr (kRank == 1) {
      return data_[position * strides_[0]];
    } else {
      return TensorAccessor<T, kRank - 1>(data_ + position * strides_[0], sizes_ + 1, strides_ + 1);
    }
  }

  T* data() const { return data_; }
  IntArrayRef sizes() const { return {sizes_, kRank}; }
  IntArrayRef strides() const { return {strides_, kRank}; }
  int64_t size(int64_t dim) const { return sizes_[dim]; }
  int64_t stride(int64_t dim) const { return strides_[dim]; }

 private:
  T* data_;
  const int64_t* sizes_;
  const int64_t* strides_;
};

}  // namespace rush
