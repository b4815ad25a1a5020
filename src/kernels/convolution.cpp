#include "kernels/convolution.h"

#include <algorithm>

#include "base/integers.h"
#include "kernels/convolution_methods.h"

namespace rush::kernels {
namespace {

// Costs are counted in multiply-adds. Streaming a weight from main memory takes as long as this many of them,
constexpr double kWeightCost = 14;
// and so does the transform of one channel at one point, to or from Winograd's domain.
constexpr double kTransformCost = 14;

bool suits_winograd(const Window& window) { return window.taps == 3 && window.stride == 1 && window.dilation == 1; }

/// The cost of `points` products with `rows` rows each. Weights are fetched while others are being multiplied.
double product_cost(const ConvolutionShape& shape, int64_t points, int64_t rows) {
  return std::max<double>(rows, kWeightCost) * points * shape.in_channels * shape.out_channels;
}

double direct_cost(const ConvolutionShape& shape) {
  return product_cost(shape, 9, shape.batch * shape.height.output * shape.width.output);
}

double winograd_cost(const ConvolutionShape& shape, int64_t side) {
  const int64_t points = (side + 2) * (side + 2);
  const int64_t tiles = shape.batch * ceil_div(shape.height.output, side) * ceil_div(shape.width.output, side);
  // The transforms work on whole vectors, however few the channels.
  const int64_t channels = round_up(shape.in_channels, 16) + round_up(shape.out_channels, 16);
  return product_cost(shape, points, tiles) + kTransformCost * points * tiles * channels;
}

}  // namespace

std::shared_ptr<const Convolution> Convolution::choose(const ConvolutionShape& shape) {
  if (suits_planes(shape)) return planar_convolution(shape);
  if (shape.groups == shape.in_channels && shape.groups == shape.out_channels) return depthwise_convolution(shape);
  if (shape.allow_winograd && shape.groups == 1 && suits_winograd(shape.height) && suits_winograd(shape.width)) {
    const int64_t side = winograd_cost(shape, 4) < winograd_cost(shape, 2) ? 4 : 2;
    // It has to win clearly, to make up for its rounding and its larger weights.
    if (winograd_cost(shape, side) < 0.85 * direct_cost(shape)) return winograd_convolution(shape, side);
  }
  return direct_convolution(shape);
}

}  // namespace rush::kernels
