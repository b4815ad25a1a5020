#pragma once

#include "core/quantization.h"
#include "rushlight/core/value.h"

// What the operators of PT2E and torchao share. Their integers are plain tensors, which stand for
// `(integer - zero_point) * scale`. The operators are that arithmetic, in which the CPU's passes find integer products.

namespace rush::ops {

/// The bounds that were given, and the dtype's own for any that is None. Throws unless the dtype holds them.
IntegerRange checked_range(DType dtype, const Value& quant_min, const Value& quant_max);

/// Takes `steps` of the scale to the nearest integer, and moves them by the zero point.
Tensor round_to_range(const Tensor& steps, const Value& zero_point, const Value& low, const Value& high, DType dtype);

/// The real numbers, as `dtype`. The scale and the zero point, which may be None, broadcast to `blocks`, which is a
/// reshaping of `integers`.
Tensor dequantize_blocks(const Tensor& integers, const Dims& blocks, const Value& scale, const Value& zero_point,
                         DType dtype);

/// The extremes of some values and of zero, along `dims`, or along all if there are none.
struct Spread {
  Spread(const Tensor& x, const Dims& dims, bool keepdim);

  /// Scales with which `range` covers them: on both sides of zero alike, or as they are.
  Tensor symmetric_scale(IntegerRange range, double least_scale) const;
  Tensor asymmetric_scale(IntegerRange range, double least_scale) const;
  /// The zero point that goes with the second, as a float.
  Tensor zero_point(const Tensor& scale, IntegerRange range) const;

  Tensor least;
  Tensor most;
};

}  // namespace rush::ops
