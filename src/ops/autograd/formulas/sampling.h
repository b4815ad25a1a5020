#pragma once

#include "rushlight/core/tensor.h"

namespace rush::autograd {

/// `rush::sample` in operators that have gradients, for the image and for the points.
Tensor sample_by_gathering(const Tensor& x, const Tensor& points, int64_t interpolation, int64_t padding,
                           bool align_corners);

}  // namespace rush::autograd
