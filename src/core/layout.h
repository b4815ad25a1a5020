#pragma once

#include "rushlight/core/tensor.h"

namespace rush {

/// `dim` as an index below `rank`, counting from the end if it is negative. As in PyTorch, rank 0 takes 0 and -1.
int64_t wrap_dim(int64_t dim, int64_t rank);

/// The sizes that two tensors broadcast to.
Dims broadcast_sizes(const Dims& a, const Dims& b);
/// The strides with which a tensor reads as one of the larger `sizes`.
Dims broadcast_strides(const TensorType& type, const Dims& sizes);

/// The strides of a gapless tensor whose dimensions lie in memory in `order`, outermost first.
Dims dense_strides(const Dims& sizes, const Dims& order);
Dims contiguous_strides(const Dims& sizes);
/// With dimension 1 innermost. The rank is at least 2.
Dims channels_last_strides(const Dims& sizes);
/// The dimensions from the largest stride to the smallest.
Dims memory_order(const TensorType& type);
Dims memory_order(const Dims& sizes, const Dims& strides);

/// Whether `strides` put each element where the tensor has it.
bool lies_as(const TensorType& type, const Dims& strides);
/// Whether the elements cover one stretch of memory once each, in any order of dimensions.
bool is_dense(const TensorType& type);
/// Whether a stride of 0 makes several elements share one place.
bool is_expanded(const TensorType& type);
/// The sizes without the repeats that strides of 0 make.
Dims distinct_sizes(const TensorType& type);
/// The number of elements from the first to just past the last. Throws for a negative size or stride.
int64_t extent(const TensorType& type);

}  // namespace rush
