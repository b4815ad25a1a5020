#include "ops/aten/tensor/memory_format.h"

#include "base/check.h"
#include "core/format.h"
#include "core/layout.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/elementwise.h"

namespace rush::ops {

Dims strides_in(std::optional<int64_t> format, const TensorType& x) {
  switch (format.value_or(kPreserve)) {
    case kContiguous:
      return contiguous_strides(x.sizes);
    case kPreserve:
      return is_dense(x) ? x.strides : elementwise_strides(x.sizes, {&x.strides, 1});
    case kChannelsLast:
    case kChannelsLast3d: {
      const int64_t rank = *format == kChannelsLast ? 4 : 5;
      check(x.sizes.size() == rank, "this channels-last format needs {} dimensions, but the tensor is {}", rank, x);
      return channels_last_strides(x.sizes);
    }
    default:
      fail("there is no memory format {}", *format);
  }
}

bool has_channels_innermost(const TensorType& x) {
  if (x.sizes.size() < 3 || x.sizes[1] <= 1 || x.strides[1] == 0) return false;
  bool has_positions = false;
  for (int64_t d = 2; d < x.sizes.size(); ++d) {
    if (x.sizes[d] > 1 && x.strides[d] < x.strides[1]) return false;
    has_positions = has_positions || x.sizes[d] > 1;
  }
  return has_positions;
}

TensorType image_like(const TensorType& input, const Dims& sizes) {
  const bool follows = (sizes.size() == 4 || sizes.size() == 5) && has_channels_innermost(input);
  return follows ? channels_last(input.dtype, sizes) : TensorType::contiguous(input.dtype, sizes);
}

TensorType channels_last(DType dtype, const Dims& sizes) { return {dtype, sizes, channels_last_strides(sizes)}; }

Tensor copy_as(const Tensor& x, const TensorType& type) {
  return call("rush::copy", x, type.dtype, type.sizes, type.strides);
}

}  // namespace rush::ops
