#pragma once

#include "ops/dispatch/step.h"

namespace rush::ops {

/// A reduction over some dimensions, seen as one along each row of a dense matrix.
struct Reduction {
  /// No `requested` dimensions means all of them.
  Reduction(const Tensor& x, const Dims& requested, bool keepdim);

  /// The layout of a tensor like `x` in which it is that matrix.
  TensorType layout(const Tensor& x, DType dtype) const;
  Operand input(Step& step, const Tensor& x, DType dtype) const { return step.input(x, layout(x, dtype)); }

  Dims dims;  ///< In ascending order.
  Dims kept;
  Dims result_sizes;
  int64_t rows = 1;
  int64_t length = 1;
};

}  // namespace rush::ops
