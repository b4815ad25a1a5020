#pragma once

#include <memory>

#include "base/function_ref.h"
#include "core/quantization.h"
#include "kernels/int8/grid.h"
#include "ops/dispatch/arguments.h"

// Operators on quantized tensors are composites. They hand the plain integers to primitives, with scales and zero
// points as ordinary arguments, and label the result. So no primitive, pass or plan ever meets a quantized tensor.

namespace rush::ops {

/// A grid crosses the operator table as a tuple, of the type `kGrid`.
constexpr std::string_view kGrid = "(float, int, int, int)";
Value box(const kernels::Grid& grid);
template <>
struct Unbox<kernels::Grid> {
  static kernels::Grid from(const Value* v);
};

/// How a tensor with one scale is quantized.
struct Encoding {
  /// Throws unless `x` is such a tensor.
  static Encoding of(const Tensor& x);
  /// That of `x`, with another scale and zero point.
  static Encoding of(const Tensor& x, double scale, int64_t zero_point);

  /// For the bytes that `unsigned_bytes` gives. With `relu`, results don't go below zero.
  kernels::Grid grid(bool relu = false) const;
  /// The inverse of `unsigned_bytes`.
  Tensor from_unsigned_bytes(const Tensor& bytes) const;
  Tensor quantize(const Tensor& reals) const;

  friend bool operator==(const Encoding&, const Encoding&) = default;

  DType dtype;
  double scale;
  int64_t zero_point;
};

/// Turns int8 into uint8 that are 128 more, or back.
Tensor flip_sign_bit(const Tensor& x, DType result);
/// What the kernels take: the integers of a quint8 tensor, or those of a qint8 one plus 128.
Tensor unsigned_bytes(const Tensor& x);

Tensor quantize(const Tensor& reals, DType dtype, std::shared_ptr<const Quantization> quantization);
/// A float32 tensor. One that isn't quantized is only converted.
Tensor dequantize(const Tensor& x);

/// Applies a function of real numbers to each element. For 8 bits it is worked out once for each of the 256 values.
Tensor map_values(const Tensor& x, const Encoding& result, FunctionRef<Tensor(const Tensor&)> function);
/// The same real numbers in another encoding.
Tensor recode(const Tensor& x, const Encoding& result);

}  // namespace rush::ops
