#pragma once

#include "ops/quantized/grids.h"

namespace rush::ops {

/// `kernels::Requantization` as the last parameters of an integer product, where a pass can add to it.
struct Requantization {
  static std::string parameters();
  /// Writes it over the values that it was read from.
  void box_into(Value* values) const;

  Tensor bias;
  Tensor multiplier;
  kernels::Grid grid;
  Tensor addend;
  kernels::Grid addend_grid;
  kernels::Grid total_grid;
  Tensor table;
};

template <>
inline constexpr size_t kWidth<Requantization> = 7;

template <>
struct Unbox<Requantization> {
  static Requantization from(const Value* v);
};

/// A linear layer or a convolution from the bytes of `input` to those of `output`. A linear one has no settings.
struct IntegerLayer {
  Tensor run(const Tensor& bytes, const Dims& stride = {}, const Dims& padding = {}, const Dims& dilation = {},
             int64_t groups = 1) const;

  Tensor weight;  ///< From `centred_integers`.
  Tensor scales;  ///< From `output_scales`.
  Tensor bias;
  kernels::Grid input;
  kernels::Grid output;
};

}  // namespace rush::ops
