#pragma once

#include "rushlight/core/tensor.h"

namespace rush {

/// `Tensor::view_at` for a view whose dtype or quantization may differ. Every view is made this way, since one that is
/// built straight from the storage knows nothing of the gradients of `x`.
Tensor view_of(const Tensor& x, TensorType type, int64_t offset);

namespace autograd {

/// Ties a new view to the gradients of its source. Like Tensor's methods for gradients, a later layer defines it.
void follow(const Tensor& source, const Tensor& view);

}  // namespace autograd
}  // namespace rush
