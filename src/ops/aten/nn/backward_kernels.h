#pragma once

#include "base/context.h"
#include "core/storage.h"
#include "ops/dispatch/promotion.h"

namespace rush::ops {

/// Whether the gradient of an attention, a recurrent layer or a layer norm of this tensor has a kernel of its own. On a
/// device it is made of ordinary operators, which can stay there.
inline bool has_backward_kernels(const Tensor& x) {
  return compute_dtype(x.dtype()) == DType::Float32 && x.numel() > 0 && context().device == nullptr &&
         x.storage()->device() == nullptr;
}

}  // namespace rush::ops
