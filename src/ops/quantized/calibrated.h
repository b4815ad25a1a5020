#pragma once

#include "ops/quantized/compressed.h"

namespace rush::ops {

/// The result of `rush::convolution` in integers, if its weight comes from `rush::expand_filters`. Else undefined.
Tensor convolve_calibrated(Args args, const Origin& origin);

}  // namespace rush::ops
