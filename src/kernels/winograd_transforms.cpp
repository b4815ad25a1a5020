#include "kernels/winograd_transforms.h"

#include <algorithm>

#include "base/integers.h"
#include "kernels/targets.h"
#include "kernels/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/winograd_transforms.cpp"
#include <hwy/foreach_target.h>

#include "kernels/epilogue-inl.h"
#include "kernels/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

/// The first output pixel of a tile.
struct Corner {
  Corner(const Tiling& tiling, int64_t tile)
      : image(tile / tiling.columns / tiling.rows),
        row(tile / tiling.columns % tiling.rows * tiling.side),
        column(tile % tiling.columns * tiling.side) {}

  int64_t image;
  int64_t row;
  int64_t column;
};

template <int Side>
void transform_panel(const float* weights, int64_t depth, int64_t count, float* panel, int64_t point_stride) {
  constexpr int kSpan = Side + 2;
  constexpr int64_t kChannelsAtOnce = 16;
  const int64_t width = round_up(count, kLanes);
  for (int64_t filter = 0; filter < count; filter += kLanes) {
    HWY_ALIGN float taps[kChannelsAtOnce][9][kLanes] = {};  // The filters lie across the lanes.
    for (int64_t first = 0; first < depth; first += kChannelsAtOnce) {
      const int64_t channels = std::min(kChannelsAtOnce, depth - first);
      transpose(weights + (filter * depth + first) * 9, depth * 9, reinterpret_cast<float*>(taps), kLanes,
                std::min(kLanes, count - filter), channels * 9);
      for (int64_t channel = 0; channel < channels; ++channel) {
        float* to = panel + (first + channel) * width + filter;
        transform_square<3, kSpan, Winograd<Side>::filter>(
            [&](int row, int column) { return load(taps[channel][row * 3 + column]); },
            [&](int column, const Vector(&points)[kSpan]) {
              RUSHLIGHT_UNROLL
              for (int row = 0; row < kSpan; ++row) store(points[row], to + (column * kSpan + row) * point_stride);
            });
      }
    }
  }
}

template <int Side>
void transform_input(const ConvolutionShape& shape, const Corner& corner, const float* x, float* to,
                     int64_t point_stride) {
  constexpr int kSpan = Side + 2;
  const int64_t channels = shape.in_channels;
  const int64_t top = corner.row - shape.height.padding;
  const int64_t left = corner.column - shape.width.padding;
  const int64_t line_size = shape.width.input * channels;
  const int64_t origin = (corner.image * shape.height.input + top) * line_size + left * channels;
  const auto inside = [=, height = shape.height.input, width = shape.width.input](int row, int column) {
    return static_cast<uint64_t>(top + row) < height && static_cast<uint64_t>(left + column) < width;
  };
  const auto transform = [&](const auto& is_inside) {
    for_each_vector(channels, [&](int64_t channel, auto lanes) {
      transform_square<kSpan, kSpan, Winograd<Side>::input>(
          [&](int row, int column) {
            return is_inside(row, column) ? lanes.load(x + (origin + row * line_size + column * channels + channel))
                                          : zeros();
          },
          [&](int column, const Vector(&points)[kSpan]) {
            RUSHLIGHT_UNROLL
            for (int row = 0; row < kSpan; ++row)
              store(points[row], to + (column * kSpan + row) * point_stride + channel);
          });
    });
  };
  if (inside(0, 0) && inside(kSpan - 1, kSpan - 1)) return transform([](int, int) { return true; });
  transform(inside);
}

template <int Side>
void transform_output(const ConvolutionShape& shape, const Corner& corner, Range channels, const float* from,
                      int64_t point_stride, const Finisher& finisher) {
  constexpr int kSpan = Side + 2;
  const int64_t pixel_size = shape.out_channels;
  const int64_t line_size = shape.width.output * pixel_size;
  const int64_t rows = std::min<int64_t>(Side, shape.height.output - corner.row);
  const int64_t columns = std::min<int64_t>(Side, shape.width.output - corner.column);
  const int64_t origin =
      (corner.image * shape.height.output + corner.row) * line_size + corner.column * pixel_size + channels.begin;
  for_each_vector(channels.size(), [&](int64_t i, auto lanes) {
    transform_square<kSpan, Side, Winograd<Side>::output>(
        [&](int row, int column) { return load(from + (column * kSpan + row) * point_stride + i); },
        [&](int column, const Vector(&pixels)[Side]) {
          if (column >= columns) return;
          Vector sums[Side][1];
          RUSHLIGHT_UNROLL
          for (int row = 0; row < Side; ++row) sums[row][0] = pixels[row];
          finisher.store(sums, {origin + column * pixel_size + i, line_size, channels.begin + i, rows}, lanes);
        });
  });
  for (int64_t row = 0; row < rows; ++row) {
    finisher.activate(origin + row * line_size, columns, channels.size(), pixel_size);
  }
}

}  // namespace

void transform_filters(const Tiling& tiling, const float* weights, Range filters, float* panel, int64_t point_stride) {
  const int64_t depth = tiling.shape.in_channels;
  const auto transform = tiling.side == 2 ? transform_panel<2> : transform_panel<4>;
  transform(weights + filters.begin * depth * 9, depth, filters.size(), panel, point_stride);
}

void transform_inputs(const Tiling& tiling, Range tiles, const float* x, const PointMatrices& inputs) {
  const auto transform = tiling.side == 2 ? transform_input<2> : transform_input<4>;
  for (int64_t i = 0; i < tiles.size(); ++i) {
    transform(tiling.shape, {tiling, tiles.begin + i}, x, inputs.values + i * inputs.row_stride, inputs.point_stride);
  }
}

void transform_outputs(const Tiling& tiling, Range tiles, Range channels, const PointMatrices& products, float* y,
                       const Epilogue& epilogue) {
  const auto transform = tiling.side == 2 ? transform_output<2> : transform_output<4>;
  const Finisher finisher(epilogue, y);
  for (int64_t i = 0; i < tiles.size(); ++i) {
    transform(tiling.shape, {tiling, tiles.begin + i}, channels, products.values + i * products.row_stride,
              products.point_stride, finisher);
  }
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(transform_filters);
HWY_EXPORT(transform_inputs);
HWY_EXPORT(transform_outputs);

void transform_filters(const Tiling& tiling, const float* weights, Range filters, float* panel, int64_t point_stride) {
  HWY_DYNAMIC_DISPATCH(transform_filters)(tiling, weights, filters, panel, point_stride);
}

void transform_inputs(const Tiling& tiling, Range tiles, const float* x, const PointMatrices& inputs) {
  HWY_DYNAMIC_DISPATCH(transform_inputs)(tiling, tiles, x, inputs);
}

void transform_outputs(const Tiling& tiling, Range tiles, Range channels, const PointMatrices& products, float* y,
                       const Epilogue& epilogue) {
  HWY_DYNAMIC_DISPATCH(transform_outputs)(tiling, tiles, channels, products, y, epilogue);
}

}  // namespace rush::kernels
#endif
