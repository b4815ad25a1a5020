#include "ops/aten/nn/images.h"

#include "core/layout.h"
#include "ops/aten/tensor/memory_format.h"

namespace rush::ops {

Tensor in_layout_of(const Tensor& input, const Tensor& y) {
  const TensorType type = image_like(input.type(), y.sizes());
  return lies_as(y.type(), type.strides) ? y : copy_as(y, {y.dtype(), type.sizes, type.strides});
}

}  // namespace rush::ops
