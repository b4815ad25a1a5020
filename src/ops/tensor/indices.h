#pragma once

#include <vector>

#include "base/check.h"
#include "rushlight/core/tensor.h"

namespace rush::ops {

/// Checks an index that a kernel has read from a tensor.
inline int64_t checked_index(int64_t index, int64_t size) {
  check(index >= 0 && index < size, "index {} is out of range for a dimension of size {}", index, size);
  return index;
}

/// Throws unless `index` is int64 or int32.
void require_index_dtype(const Tensor& index);

/// `x[indices]` as one index into one dimension: the indexed dimensions, moved to the front and flattened.
struct FlatIndex {
  Dims order;          ///< The permutation of `x` that puts the indexed dimensions first.
  int64_t count;       ///< How many those are.
  Tensor positions;    ///< Checked, and of the shape to which the indices broadcast.
  int64_t result_dim;  ///< Where the dimensions of `positions` stand in the result.
};

/// An undefined index takes its whole dimension, and a mask stands for the positions where it is set.
FlatIndex flatten_index(const Tensor& x, const std::vector<Tensor>& indices);

}  // namespace rush::ops
