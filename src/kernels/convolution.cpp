#include "kernels/convolution.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <utility>

#include "base/integers.h"
#include "kernels/convolution_methods.h"

namespace rush::kernels {
namespace {

// Costs are counted in multiply-adds. Streaming a weight from main memory takes as long as this many of them,
constexpr double kWeightCost = 14;
// and so does the transform of one channel at one point of a square, to or from Winograd's domain.
constexpr double kSquareCost = 14;
constexpr double kLineCost = 10;

int64_t in_vectors(int64_t count) { return round_up(count, std::max<int64_t>(panel_layout().lanes, 8)); }

/// The cost of `points` products with `rows` rows each. Weights are fetched while others are being multiplied.
double product_cost(const ConvolutionShape& shape, int64_t points, double rows, int64_t depth) {
  return std::max(rows, kWeightCost) * points * depth * shape.groups * in_vectors(shape.out_channels / shape.groups);
}

double winograd_cost(const Tiling& tiling) {
  const ConvolutionShape& shape = tiling.shape;
  const WinogradBlock block = winograd_block(tiling);
  const double rows = static_cast<double>(tiling.count()) * tiling.outer.output;
  const double overlap = static_cast<double>(tiling.outer_extent(block.layers)) / block.layers *
                         (block.tiles + tiling.columns.chunks - 1) / block.tiles;
  // The transforms work on whole vectors, however few the channels.
  const double channels = overlap * tiling.rows.phases * tiling.columns.phases * in_vectors(shape.in_channels) +
                          shape.groups * in_vectors(shape.out_channels / shape.groups);
  // Lines round more than squares, so they lose a near tie.
  return (tiling.is_line() ? 1.05 : 1) * product_cost(shape, tiling.points(), rows, tiling.depth()) +
         (tiling.is_line() ? kLineCost : kSquareCost) * tiling.points() * rows * channels;
}

bool is_possible(const Tiling& tiling) {
  // Beyond the growth that F(4, 3) has, packed weights may take 1 MB.
  constexpr int64_t kMostGrowth = 4;
  constexpr int64_t kFewWeights = 1 << 18;
  const auto& [shape, outer, rows, columns] = tiling;
  const auto suits = [](const TiledAxis& axis) {
    return axis.stride == 1 || (axis.dilation == 1 && axis.taps > axis.stride);
  };
  const bool may_chunk = tiling.is_line() && shape.groups == 1 && columns.outputs <= columns.chunk_taps();
  const int64_t packed = tiling.points() * tiling.depth();
  return suits(rows) && suits(columns) && rows.chunks == 1 && (columns.chunks == 1 || may_chunk) &&
         (shape.groups == 1 || rows.phases * columns.phases == 1) &&
         (packed <= kMostGrowth * shape.filter_size() || packed * shape.out_channels <= kFewWeights);
}

/// The cheapest tiling, if it beats the direct method.
std::optional<Tiling> choose_tiling(const ConvolutionShape& shape) {
  // With fewer channels the input may be a raw signal, whose silences must not take on the rounding of its peaks.
  constexpr int64_t kFewestChannels = 8;
  const auto is_modest = [](const Window& w) {
    return std::max({w.stride, w.dilation, std::abs(w.padding)}) <= 2 * w.input;
  };
  if (!shape.allow_winograd || shape.in_channels < kFewestChannels ||
      shape.filter_size() > Tiling::kMostFilterTaps * (shape.in_channels / shape.groups) ||
      !std::ranges::all_of(std::array{shape.depth, shape.height, shape.width}, is_modest))
    return std::nullopt;

  const PlacedWindow width{shape.width, shape.x_pixel(), shape.y_pixel(), 1};
  const auto around = [](const PlacedWindow& inner, const Window& window) {
    return PlacedWindow{window, inner.input * inner.x_step, inner.output * inner.y_step,
                        inner.taps * inner.weight_step};
  };
  const PlacedWindow height = around(width, shape.height);
  const PlacedWindow depth = around(height, shape.depth);

  // It has to win clearly, to make up for its rounding and its larger weights.
  double least = 0.85 * product_cost(shape, 1, shape.batch * shape.output_pixels(), shape.filter_size());
  std::optional<Tiling> best;
  const auto consider = [&](const Tiling& tiling) {
    if (!is_possible(tiling) || winograd_cost(tiling) >= least) return;
    least = winograd_cost(tiling);
    best = tiling;
  };
  for (const int64_t points : {4, 6}) {
    const int64_t outputs =
        points + 1 - std::max(ceil_div(height.taps, height.stride), ceil_div(width.taps, width.stride));
    if (outputs >= 2 && outputs < points) consider({shape, depth, {height, points, outputs}, {width, points, outputs}});
  }
  if (shape.is_volume()) return best;
  for (const auto& [outer, axis] : {std::pair(height, width), std::pair(width, height)}) {
    // Four outputs take chunks of a filter of any length.
    for (const int64_t outputs : {Tiling::kLinePoints + 1 - ceil_div(axis.taps, axis.stride), int64_t{4}}) {
      if (outputs >= 3 && outputs < Tiling::kLinePoints)
        consider({shape, outer, {}, {axis, Tiling::kLinePoints, outputs}});
    }
  }
  return best;
}

/// A volume as an image, if the window doesn't reach along its depth, or along neither of its other axes.
ConvolutionShape flattened(ConvolutionShape shape) {
  const auto is_pointwise = [](const Window& w) {
    return w.taps == 1 && w.stride == 1 && w.padding == 0 && w.output == w.input;
  };
  if (is_pointwise(shape.height) && is_pointwise(shape.width) && shape.is_volume()) {
    shape.width.input = shape.width.output = shape.height.input * shape.width.input;
    shape.height = std::exchange(shape.depth, {});
  } else if (is_pointwise(shape.depth) && shape.is_volume()) {
    shape.batch *= std::exchange(shape.depth, {}).input;
    shape.offers_planes = false;
  }
  return shape;
}

bool takes_planes(const ConvolutionShape& shape) {
  // With fewer, the depthwise method would leave lanes idle.
  constexpr int64_t kFewestDepthwiseChannels = 8;
  return !shape.is_volume() && suits_planes(shape) &&
         !(suits_depthwise(shape) && shape.in_channels >= kFewestDepthwiseChannels);
}

}  // namespace

bool Convolution::takes_gaps(const ConvolutionShape& shape) { return !takes_planes(flattened(shape)); }

std::shared_ptr<const Convolution> Convolution::choose(const ConvolutionShape& shape) {
  const ConvolutionShape flat = flattened(shape);
  if (takes_planes(flat)) return planar_convolution(flat);
  if (!flat.is_volume() && suits_depthwise(flat)) return depthwise_convolution(flat);
  const std::optional<Tiling> tiling = choose_tiling(flat);
  return tiling ? winograd_convolution(*tiling) : direct_convolution(flat);
}

}  // namespace rush::kernels
