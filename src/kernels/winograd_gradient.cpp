#include "kernels/winograd_gradient.h"

#include <algorithm>

#include "base/integers.h"
#include "base/parallel.h"
#include "kernels/transpose.h"

namespace rush::kernels {
namespace {

constexpr int64_t kPoints = 36;
constexpr int64_t kLineFloats = 16;

// The depth of a product. Each step loads and stores all the sums, so fewer tiles would wait for those.
constexpr int64_t kStepTiles = 96;
constexpr int64_t kStepStride = kStepTiles + kLineFloats;

// Each further slice transforms the inputs again, but sums beyond this would leave the last-level cache.
constexpr int64_t kMostSums = (8 << 20) / sizeof(float);

/// Whole cache lines in each row, and an odd number at each point, so that the points fall in different cache sets.
PointMatrices matrices_of(int64_t rows, int64_t columns) {
  const int64_t row_stride = round_up(columns, kLineFloats);
  return {nullptr, ((rows * row_stride / kLineFloats) | 1) * kLineFloats, row_stride};
}

PointMatrices from_row(PointMatrices matrices, float* values, int64_t row = 0) {
  matrices.values = values + row * matrices.row_stride;
  return matrices;
}

}  // namespace

std::optional<WinogradFilterGradient> WinogradFilterGradient::for_shape(const ConvolutionShape& shape) {
  constexpr int64_t kFewestChannels = 16;
  constexpr int64_t kFewestTiles = 32;
  const auto suits = [](const Window& w) {
    return w.taps == 3 && w.stride == 1 && std::max(w.dilation, w.padding) <= w.input;
  };
  if (!shape.allow_winograd || shape.groups != 1 || !suits(shape.height) || !suits(shape.width) ||
      std::min(shape.in_channels, shape.out_channels) < kFewestChannels)
    return std::nullopt;
  const PlacedWindow width{shape.width, shape.in_channels, shape.out_channels};
  const PlacedWindow height{shape.height, width.input * width.x_step, width.output * width.y_step};
  const Tiling tiling{shape, {}, {height, 6, 4}, {width, 6, 4}};
  // Tiles that hang over the edges are wasted, and the transforms take some of what is saved.
  const bool pays = 3 * kPoints * tiling.count() <= 2 * 9 * shape.batch * shape.output_pixels();
  return pays && tiling.count() >= kFewestTiles ? std::optional(WinogradFilterGradient(tiling)) : std::nullopt;
}

WinogradFilterGradient::WinogradFilterGradient(const Tiling& tiling)
    : tiling_(tiling),
      slices_(std::min(ceil_div(kPoints * tiling.shape.in_channels * tiling.shape.out_channels, kMostSums),
                       ceil_div(tiling.shape.out_channels, kTileRows))),
      steps_(ceil_div(tiling.count(), kStepTiles)),
      threads_(thread_count()) {
  const int64_t channels = tiling.shape.in_channels;
  const int64_t filters = round_up(ceil_div(tiling.shape.out_channels, slices_), kTileRows);
  inputs_ = matrices_of(kStepTiles, channels);
  gradients_ = matrices_of(kStepTiles, filters);
  sums_ = matrices_of(filters, channels);
  workspace_size_ = round_up(packed_matrix_size(kStepTiles, channels), kLineFloats) + filters * kStepStride;
}

int64_t WinogradFilterGradient::scratch_size() const {
  return kPoints * (inputs_.point_stride + gradients_.point_stride + sums_.point_stride) + threads_ * workspace_size_;
}

void WinogradFilterGradient::run(const float* x, const float* g, float* y, float* scratch) const {
  const int64_t channels = tiling_.shape.in_channels;
  float* const inputs = scratch;
  float* const gradients = inputs + kPoints * inputs_.point_stride;
  float* const sums = gradients + kPoints * gradients_.point_stride;
  float* const workspaces = sums + kPoints * sums_.point_stride;
  for (int64_t slice = 0; slice < slices_; ++slice) {
    const Range filters = share(tiling_.shape.out_channels, kTileRows, slices_, slice);
    for (int64_t step = 0; step < steps_; ++step) {
      const Range tiles = share(tiling_.count(), 1, steps_, step);
      parallel_for(tiles.size(), kPoints * (channels + filters.size()), [&](int64_t begin, int64_t end) {
        const Range some{tiles.begin + begin, tiles.begin + end};
        if (slice == 0 || steps_ > 1) transform_inputs(tiling_, some, 0, x, from_row(inputs_, inputs, begin));
        transform_gradients(tiling_, some, filters, g, from_row(gradients_, gradients, begin));
      });
      parallel_tasks(kPoints, [&](int64_t point, int worker) {
        float* const packed = workspaces + worker * workspace_size_;
        float* const rows = packed + round_up(packed_matrix_size(kStepTiles, channels), kLineFloats);
        float* const own = sums + point * sums_.point_stride;
        pack_panels({inputs + point * inputs_.point_stride, inputs_.row_stride}, tiles.size(), channels, packed);
        transpose(gradients + point * gradients_.point_stride, gradients_.row_stride, rows, kStepStride, tiles.size(),
                  filters.size());
        multiply({{filters.size(), channels, tiles.size()},
                  {rows, kStepStride},
                  packed,
                  own,
                  sums_.row_stride,
                  {.residual = step > 0 ? own : nullptr}});
      });
    }
    parallel_each(filters.size(), kPoints * channels, [&](int64_t filter) {
      transform_filter_gradient(from_row(sums_, sums, filter), channels, y + (filters.begin + filter) * 9 * channels);
    });
  }
}

}  // namespace rush::kernels
