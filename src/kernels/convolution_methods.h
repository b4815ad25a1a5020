#pragma once

#include <memory>

#include "kernels/convolution.h"

namespace rush::kernels {

/// Any shape, as one product for each group that reads its patches in place.
std::shared_ptr<const Convolution> direct_convolution(const ConvolutionShape& shape);

/// One input channel and one output channel in each group.
std::shared_ptr<const Convolution> depthwise_convolution(const ConvolutionShape& shape);

}  // namespace rush::kernels
