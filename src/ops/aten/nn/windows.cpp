#include "ops/aten/nn/windows.h"

#include "base/check.h"
#include "base/integers.h"
#include "core/format.h"

namespace rush::ops {

Dims per_dimension(const Dims& values, int64_t rank, std::string_view name, int64_t least) {
  check(values.size() == 1 || values.size() == rank, "the {} {} must have 1 or {} values", name, values, rank);
  for (const int64_t value : values) {
    check(value >= least && value <= INT32_MAX, "the {} {} must be from {} to {}", name, values, least, INT32_MAX);
  }
  return values.size() == rank ? values : Dims::filled(rank, values[0]);
}

kernels::Window slide(kernels::Window window, bool ceil_mode) {
  const int64_t padded = checked_add(window.input, 2 * window.padding);
  const int64_t reach = checked_mul(window.dilation, window.taps - 1) + 1;
  window.output = floor_div(padded - reach + (ceil_mode ? window.stride - 1 : 0), window.stride) + 1;
  // Rounding up may not add a position that starts in the far padding.
  if (ceil_mode && (window.output - 1) * window.stride >= window.input + window.padding) --window.output;
  check(window.output > 0, "an input of size {} with padding {} is too small for a window that spans {}", window.input,
        window.padding, reach);
  return window;
}

Sliding Sliding::checked(int64_t rank, const Dims& stride, const Dims& padding, const Dims& dilation) {
  return {per_dimension(stride, rank, "stride", 1), per_dimension(padding, rank, "padding", 0),
          per_dimension(dilation, rank, "dilation", 1)};
}

Sliding Sliding::uneven(int64_t rank, const Dims& stride, const Dims& padding, const Dims& dilation) {
  if (padding.size() != 2 * rank) return checked(rank, stride, padding, dilation);
  Sliding sliding = checked(rank, stride, padding.slice(0, rank), dilation);
  sliding.far_padding = per_dimension(padding.slice(rank), rank, "padding", 0);
  return sliding;
}

kernels::Window Sliding::along(int64_t d, const Tensor& x, const Tensor& weight) const {
  const int64_t surplus = far_padding.empty() ? 0 : far_padding[d] - padding[d];
  kernels::Window window =
      slide({checked_add(x.size(d + 2), surplus), 0, weight.size(d + 2), stride[d], padding[d], dilation[d]});
  window.input = x.size(d + 2);
  return window;
}

}  // namespace rush::ops
