#pragma once

#include <string_view>

#include "kernels/window.h"
#include "rushlight/core/tensor.h"

namespace rush::ops {

/// One value for each of `rank` spatial dimensions, from that many or from one. Each must be at least `least`.
Dims per_dimension(const Dims& values, int64_t rank, std::string_view name, int64_t least);

/// `window` with its output size worked out. Throws if the input is too small for one position.
kernels::Window slide(kernels::Window window, bool ceil_mode = false);

/// How a convolution's weight moves over its input, with one value of each kind for each dimension.
struct Sliding {
  /// From arguments that may each give one value for all `rank` dimensions.
  static Sliding checked(int64_t rank, const Dims& stride, const Dims& padding, const Dims& dilation);

  /// The same, but a `padding` of twice the rank gives the near ends and then the far ones.
  static Sliding uneven(int64_t rank, const Dims& stride, const Dims& padding, const Dims& dilation);

  /// The window along spatial dimension `d` of a batched input.
  kernels::Window along(int64_t d, const Tensor& x, const Tensor& weight) const;
  Sliding without_first() const { return {stride.slice(1), padding.slice(1), dilation.slice(1)}; }

  Dims stride;
  Dims padding;
  Dims dilation;
  Dims far_padding;  ///< Empty where both ends are padded alike.
};

}  // namespace rush::ops
