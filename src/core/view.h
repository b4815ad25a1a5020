#pragma once

#include "rushlight/core/tensor.h"

namespace rush {

/// `Tensor::view_at` for a view whose dtype or quantization may differ. Every view is made this way, since one that is
/// built straight from the storage knows nothing of the gradients of `x`.
Tensor view_of(const Tensor& x, TensorType type, int64_t offset);

}  // namespace rush
