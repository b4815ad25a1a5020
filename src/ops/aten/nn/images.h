#pragma once

#include "rushlight/core/tensor.h"

namespace rush::ops {

/// `y` in the layout that PyTorch gives an image operator's result for this input. It is copied only if need be.
Tensor in_layout_of(const Tensor& input, const Tensor& y);

}  // namespace rush::ops
