#pragma once

#include <memory>

#include "kernels/convolution.h"

namespace rush::kernels {

/// Any shape, as one product for each group that reads its patches in place.
std::shared_ptr<const Convolution> direct_convolution(const ConvolutionShape& shape);

/// One input channel and one output channel in each group.
std::shared_ptr<const Convolution> depthwise_convolution(const ConvolutionShape& shape);

constexpr int64_t kMostPlanarFilters = 4;

/// Whether the groups have few outputs each, and the image enough positions to fill the lanes in their place.
bool suits_planes(const ConvolutionShape& shape);
std::shared_ptr<const Convolution> planar_convolution(const ConvolutionShape& shape);

/// 3x3 taps with no stride, dilation or groups, computed in square tiles of outputs whose `side` is 2 or 4.
std::shared_ptr<const Convolution> winograd_convolution(const ConvolutionShape& shape, int64_t side);

}  // namespace rush::kernels
