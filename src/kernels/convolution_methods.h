#pragma once

#include <memory>

#include "kernels/convolution.h"
#include "kernels/winograd_tiling.h"

namespace rush::kernels {

/// Any shape, as one product for each group that reads its patches in place.
std::shared_ptr<const Convolution> direct_convolution(const ConvolutionShape& shape);

/// Whether each group has one channel in and out, or a few that a vector can spread over its lanes.
bool suits_depthwise(const ConvolutionShape& shape);
std::shared_ptr<const Convolution> depthwise_convolution(const ConvolutionShape& shape);

constexpr int64_t kMostPlanarFilters = 4;

/// Whether the groups have few outputs each, and the image enough positions to fill the lanes in their place.
bool suits_planes(const ConvolutionShape& shape);
std::shared_ptr<const Convolution> planar_convolution(const ConvolutionShape& shape);

/// What one task transforms at once: that many tiles at each of that many positions along the outer axis.
struct WinogradBlock {
  int64_t tiles;
  int64_t layers;
};

WinogradBlock winograd_block(const Tiling& tiling);
std::shared_ptr<const Convolution> winograd_convolution(const Tiling& tiling);

}  // namespace rush::kernels
