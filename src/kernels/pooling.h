#pragma once

#include <cstdint>
#include <span>

namespace rush::kernels {

/// The inputs that one output reads along an axis: `count` of them from `first` on, all inside the image.
struct PoolSpan {
  int64_t first;
  int64_t count;
  int64_t divisor;  ///< An average is divided by the product of its row's and its column's divisors.
};

/// Pooling over dense channels-last float32 images, with one span for each output row and each output column.
struct PoolShape {
  int64_t batch;
  int64_t channels;
  int64_t height;
  int64_t width;
  std::span<const PoolSpan> rows;
  std::span<const PoolSpan> columns;
  int64_t row_dilation = 1;
  int64_t column_dilation = 1;
};

// Both run on the context's threads.

/// NaN wins, and an empty window gives minus infinity.
void max_pool(const PoolShape& shape, const float* x, float* y);
void average_pool(const PoolShape& shape, const float* x, float* y);

}  // namespace rush::kernels
