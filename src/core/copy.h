#pragma once

#include <cstdint>

#include "core/strided_loop.h"
#include "rushlight/core/tensor.h"

namespace rush {

/// Converts `count` elements as PyTorch's `to` does. Steps count elements.
using RowConverter = void (*)(void* to, int64_t to_step, const void* from, int64_t from_step, int64_t count);

RowConverter row_converter(DType to, DType from);

/// A copy between two layouts and dtypes, worked out once. The source broadcasts, and must not overlap the target.
class StridedCopy {
 public:
  StridedCopy(const TensorType& to, const TensorType& from);

  /// Runs on the context's threads.
  void operator()(void* to, const void* from) const;

 private:
  void transpose(float* to, const float* from) const;

  StridedLoop loop_;
  RowConverter convert_;
  int64_t to_size_;
  int64_t from_size_;
  int64_t across_ = -1;  // For a transposition of 4-byte elements, the dimension along which the source is dense.
};

}  // namespace rush
