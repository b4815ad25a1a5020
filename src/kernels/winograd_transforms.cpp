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

constexpr int kLine = Tiling::kLinePoints;

/// Tiles that follow on from each other along the columns.
struct Series {
  Series(const Tiling& tiling, Range tiles) {
    const int64_t across = tiling.columns.tiles();
    const int64_t down = tiling.rows.tiles();
    image = tiles.begin / across / down;
    row = tiling.rows.first_output(tiles.begin / across % down);
    column = tiling.columns.first_output(tiles.begin % across);
    count = std::min(tiles.size(), tiling.columns.tiles_in_series - tiles.begin % tiling.columns.tiles_in_series);
  }

  int64_t image;
  int64_t row;  ///< This and the next are those of the first output.
  int64_t column;
  int64_t count;
};

/// The taps of one phase and chunk along an axis.
Range chunk_of(const TiledAxis& axis, int64_t phase, int64_t chunk) {
  const int64_t begin = chunk * axis.outputs;
  const int64_t end = ceil_div(axis.taps - phase, axis.stride);
  return {begin, chunk + 1 < axis.chunks ? std::min(begin + axis.outputs, end) : end};
}

template <int Points>
class FilterTransform {
 public:
  explicit FilterTransform(const Tiling& tiling) : tiling_(tiling), points_(tiling.points()) {
    for (int i = 0; i < Points * Points; ++i)
      factors_[i / Points][i % Points] =
          Winograd<Points>::filter_factor(i % Points, i / Points, tiling.columns.chunk_taps());
  }

  void pack(const float* weights, int64_t count, float* panel, int64_t point_stride) const {
    const auto& [shape, outer, rows, columns] = tiling_;
    const int64_t channels = shape.in_channels / shape.groups;
    const int64_t area = outer.taps * rows.taps * columns.taps;
    const int64_t at_once = std::clamp<int64_t>(Tiling::kMostFilterTaps / area, 1, 16);
    const int64_t width = round_up(count, kLanes);
    HWY_ALIGN float taps[Tiling::kMostFilterTaps * kLanes];  // The filters lie across the lanes.
    for (int64_t filter = 0; filter < count; filter += kLanes) {
      if (count - filter < kLanes) std::fill_n(taps, at_once * area * kLanes, 0.0f);
      for (int64_t first = 0; first < channels; first += at_once) {
        const int64_t present = std::min(at_once, channels - first);
        transpose(weights + (filter * channels + first) * area, channels * area, taps, kLanes,
                  std::min(kLanes, count - filter), present * area);
        for (int64_t part = 0; part < tiling_.depth() / channels; ++part) {
          const Part piece = part_at(part);
          for (int64_t c = 0; c < present; ++c)
            transform(piece, taps + c * area * kLanes, panel + (part * channels + first + c) * width + filter,
                      point_stride);
        }
      }
    }
  }

 private:
  /// The taps that one transform takes, among those of a filter for one channel.
  struct Part {
    int64_t start;
    int64_t rows;
    int64_t row_step;
    int64_t columns;
    int64_t column_step;
  };

  Part part_at(int64_t index) const {
    const auto& [shape, outer, rows, columns] = tiling_;
    const int64_t column_phase = index % columns.phases;
    const int64_t row_phase = index / columns.phases % rows.phases;
    index /= columns.phases * rows.phases;
    const Range across = chunk_of(columns, column_phase, index % columns.chunks);
    return {index / columns.chunks * outer.weight_step + row_phase * rows.weight_step +
                (column_phase + across.begin * columns.stride) * columns.weight_step,
            chunk_of(rows, row_phase, 0).size(), rows.stride * rows.weight_step, across.size(),
            columns.stride * columns.weight_step};
  }

  HWY_INLINE void evaluate(const float* taps, int64_t count, int64_t step, float* to, int64_t stride,
                           int points) const {
    Vector sums[Points];
    RUSHLIGHT_UNROLL
    for (int p = 0; p < Points; ++p) sums[p] = zeros();
    for (int64_t i = 0; i < count; ++i) {
      const Vector tap = load(taps + i * step * kLanes);
      RUSHLIGHT_UNROLL
      for (int p = 0; p < Points; ++p) sums[p] = hn::MulAdd(splat(factors_[i][p]), tap, sums[p]);
    }
    RUSHLIGHT_UNROLL
    for (int p = 0; p < Points; ++p) {
      if (p < points) store(sums[p], to + p * stride);
    }
  }

  HWY_INLINE void transform(const Part& part, const float* taps, float* to, int64_t point_stride) const {
    taps += part.start * kLanes;
    if constexpr (Points == kLine) return evaluate(taps, part.columns, part.column_step, to, point_stride, points_);
    HWY_ALIGN float halfway[Points * Points * kLanes];
    for (int64_t row = 0; row < part.rows; ++row)
      evaluate(taps + row * part.row_step * kLanes, part.columns, part.column_step, halfway + row * Points * kLanes,
               kLanes, Points);
    for (int column = 0; column < Points; ++column)
      evaluate(halfway + column * kLanes, part.rows, Points, to + column * Points * point_stride, point_stride, Points);
  }

  const Tiling& tiling_;
  int points_;
  float factors_[Points][Points];  // By tap and point.
};

template <int Points, int To, void (*transform)(const Vector (&)[Points], Vector (&)[To]), typename Read,
          typename Write>
HWY_INLINE void transform_tile(const Read& read, const Write& write) {
  if constexpr (Points == kLine) {
    transform_line<Points, To, transform>(read, write);
  } else {
    transform_square<Points, To, transform>(read, write);
  }
}

/// Writes whole vectors in order, so that each overhang is overwritten by the values that follow.
template <int Points>
void transform_series_inputs(const Tiling& tiling, const Series& series, const float* layer, PointMatrices inputs) {
  constexpr int kLastRow = Points == kLine ? 0 : Points - 1;
  const TiledAxis rows = tiling.rows;
  const TiledAxis columns = tiling.columns;
  const int64_t channels = tiling.shape.in_channels;
  const int64_t down = rows.stride * rows.dilation;
  const int64_t across = columns.stride * columns.dilation;
  const int64_t point_stride = inputs.point_stride;
  const auto transform = [&](int64_t top, int64_t left, float* to, const auto& is_inside) {
    const int64_t origin = top * rows.x_step + left * columns.x_step;
    const int64_t row_step = down * rows.x_step;
    const int64_t column_step = across * columns.x_step;
    for_each_vector(channels, [&](int64_t channel, auto lanes) {
      transform_tile<Points, Points, Winograd<Points>::input>(
          [&](int row, int column) {
            return is_inside(row, column)
                       ? lanes.load(layer + (origin + row * row_step + column * column_step + channel))
                       : zeros();
          },
          [&](int column, const Vector(&points)[Points]) {
            RUSHLIGHT_UNROLL
            for (int row = 0; row < Points; ++row)
              store(points[row], to + (column * Points + row) * point_stride + channel);
          });
    });
  };
  const int64_t first_top = series.row * rows.stride - rows.padding;
  int64_t first_left = series.column * columns.stride - columns.padding;
  for (int64_t i = 0; i < series.count; ++i, first_left += columns.outputs * across) {
    float* to = inputs.values + i * inputs.row_stride;
    for (int64_t top = first_top; top < first_top + rows.phases; ++top) {
      for (int64_t left = first_left; left < first_left + columns.phases; ++left, to += channels) {
        const auto inside = [&](int row, int column) {
          return static_cast<uint64_t>(top + row * down) < rows.input &&
                 static_cast<uint64_t>(left + column * across) < columns.input;
        };
        if (inside(0, 0) && inside(kLastRow, Points - 1)) {
          transform(top, left, to, [](int, int) { return true; });
        } else {
          transform(top, left, to, inside);
        }
      }
    }
  }
}

/// How many of the outputs `first`, `first + dilation`, ... exist, up to `most`.
int64_t outputs_from(const TiledAxis& axis, int64_t first, int64_t most) {
  return std::clamp<int64_t>(ceil_div(std::max<int64_t>(axis.output - first, 0), axis.dilation), 0, most);
}

/// `origin` is the place of the series' first output.
template <int Points, int Outputs>
void transform_series_outputs(const Tiling& tiling, const Series& series, int64_t origin, Range channels,
                              PointMatrices products, const Finisher& finisher) {
  const int64_t row_step = tiling.rows.dilation * tiling.rows.y_step;
  const int64_t column_step = tiling.columns.dilation * tiling.columns.y_step;
  const int64_t rows = outputs_from(tiling.rows, series.row, tiling.rows.outputs);
  const int64_t all_columns = outputs_from(tiling.columns, series.column, series.count * Outputs);
  const bool lacks_infinity = tiling.points() == kLine - 1;
  const float* from = products.values;
  for (int64_t done = 0; done < all_columns && rows > 0; done += Outputs, from += products.row_stride) {
    const int64_t columns = all_columns - done;
    for_each_vector(channels.size(), [&](int64_t i, auto lanes) {
      transform_tile<Points, Outputs, Winograd<Points>::template output<Outputs>>(
          [&](int row, int column) {
            if (Points == kLine && column == kLine - 1 && lacks_infinity) return zeros();
            return load(from + (Points == kLine ? column : column * Points + row) * products.point_stride + i);
          },
          [&](int column, const Vector(&pixels)[Outputs]) {
            if (column >= columns) return;
            Vector sums[Outputs][1];
            RUSHLIGHT_UNROLL
            for (int row = 0; row < Outputs; ++row) sums[row][0] = pixels[row];
            const int64_t offset = origin + (done + column) * column_step + i;
            constexpr bool kIsLine = Points == kLine;
            finisher.store(
                sums, {offset, kIsLine ? column_step : row_step, channels.begin + i, kIsLine ? columns : rows}, lanes);
          });
    });
  }
  for (int64_t row = 0; row < rows && all_columns > 0; ++row)
    finisher.activate(origin + row * row_step, all_columns, channels.size(), column_step);
}

template <int Points, int Outputs = Points - 1>
auto output_transform(int64_t outputs) {
  if constexpr (Outputs > (Points == kLine ? 3 : 2)) {
    if (outputs < Outputs) return output_transform<Points, Outputs - 1>(outputs);
  }
  return &transform_series_outputs<Points, Outputs>;
}

/// Calls `body.operator()<Points>()`.
template <typename Body>
auto with_points(const Tiling& tiling, const Body& body) {
  if (tiling.is_line()) return body.template operator()<kLine>();
  return tiling.columns.points == 4 ? body.template operator()<4>() : body.template operator()<6>();
}

}  // namespace

void transform_filters(const Tiling& tiling, const float* weights, Range filters, float* panel, int64_t point_stride) {
  const ConvolutionShape& shape = tiling.shape;
  weights += filters.begin * shape.filter_size();
  with_points(tiling, [&]<int Points>() {
    FilterTransform<Points>(tiling).pack(weights, filters.size(), panel, point_stride);
  });
}

void transform_inputs(const Tiling& tiling, Range tiles, int64_t layer, const float* x, const PointMatrices& inputs) {
  if (layer < 0 || layer >= tiling.outer.input) {
    for (int64_t point = 0; point < tiling.points(); ++point)
      std::fill_n(inputs.values + point * inputs.point_stride, tiles.size() * inputs.row_stride, 0.0f);
    return;
  }
  const auto transform = with_points(tiling, []<int Points>() { return &transform_series_inputs<Points>; });
  const int64_t image_size = tiling.shape.input_pixels() * tiling.shape.x_pixel();
  for (PointMatrices rest = inputs; tiles.size() > 0;) {
    const Series series(tiling, tiles);
    transform(tiling, series, x + series.image * image_size + layer * tiling.outer.x_step, rest);
    tiles.begin += series.count;
    rest.values += series.count * rest.row_stride;
  }
}

void transform_outputs(const Tiling& tiling, Range tiles, int64_t layer, Range channels, const PointMatrices& products,
                       float* y, const Epilogue& epilogue) {
  const auto transform =
      with_points(tiling, [&]<int Points>() { return output_transform<Points>(tiling.columns.outputs); });
  const int64_t image_size = tiling.shape.output_pixels() * tiling.shape.y_pixel();
  const Finisher finisher(epilogue, y);
  for (PointMatrices rest = products; tiles.size() > 0;) {
    const Series series(tiling, tiles);
    const int64_t origin = series.image * image_size + layer * tiling.outer.y_step + series.row * tiling.rows.y_step +
                           series.column * tiling.columns.y_step + channels.begin;
    transform(tiling, series, origin, channels, rest, finisher);
    tiles.begin += series.count;
    rest.values += series.count * rest.row_stride;
  }
}

void transform_gradients(const Tiling& tiling, Range tiles, Range channels, const float* g,
                         const PointMatrices& points) {
  constexpr int kPoints = 6;
  constexpr int kOutputs = 4;
  const int64_t row_step = tiling.rows.dilation * tiling.rows.y_step;
  const int64_t column_step = tiling.columns.dilation * tiling.columns.y_step;
  for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
    const Series series(tiling, {tile, tile + 1});
    const int64_t rows = outputs_from(tiling.rows, series.row, kOutputs);
    const int64_t columns = outputs_from(tiling.columns, series.column, kOutputs);
    const int64_t origin = series.image * tiling.shape.output_pixels() * tiling.shape.y_pixel() +
                           series.row * tiling.rows.y_step + series.column * tiling.columns.y_step + channels.begin;
    float* to = points.values + (tile - tiles.begin) * points.row_stride;
    for_each_vector(channels.size(), [&](int64_t i, auto lanes) {
      transform_square<kOutputs, kPoints, Winograd<kPoints>::output_transposed<kOutputs>>(
          [&](int row, int column) {
            return row < rows && column < columns ? lanes.load(g + (origin + row * row_step + column * column_step + i))
                                                  : zeros();
          },
          [&](int column, const Vector(&values)[kPoints]) {
            RUSHLIGHT_UNROLL
            for (int row = 0; row < kPoints; ++row)
              store(values[row], to + (column * kPoints + row) * points.point_stride + i);
          });
    });
  }
}

void transform_filter_gradient(const PointMatrices& sums, int64_t channels, float* y) {
  constexpr int kPoints = 6;
  constexpr int kTaps = 3;
  for_each_vector(channels, [&](int64_t i, auto lanes) {
    transform_square<kPoints, kTaps, Winograd<kPoints>::filter_transposed<kTaps>>(
        [&](int row, int column) { return lanes.load(sums.values + (column * kPoints + row) * sums.point_stride + i); },
        [&](int column, const Vector(&taps)[kTaps]) {
          for (int row = 0; row < kTaps; ++row) lanes.store(taps[row], y + (row * kTaps + column) * channels + i);
        });
  });
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(transform_filters);
HWY_EXPORT(transform_inputs);
HWY_EXPORT(transform_outputs);
HWY_EXPORT(transform_gradients);
HWY_EXPORT(transform_filter_gradient);

void transform_filters(const Tiling& tiling, const float* weights, Range filters, float* panel, int64_t point_stride) {
  HWY_DYNAMIC_DISPATCH(transform_filters)(tiling, weights, filters, panel, point_stride);
}

void transform_inputs(const Tiling& tiling, Range tiles, int64_t layer, const float* x, const PointMatrices& inputs) {
  HWY_DYNAMIC_DISPATCH(transform_inputs)(tiling, tiles, layer, x, inputs);
}

void transform_outputs(const Tiling& tiling, Range tiles, int64_t layer, Range channels, const PointMatrices& products,
                       float* y, const Epilogue& epilogue) {
  HWY_DYNAMIC_DISPATCH(transform_outputs)(tiling, tiles, layer, channels, products, y, epilogue);
}

void transform_gradients(const Tiling& tiling, Range tiles, Range channels, const float* g,
                         const PointMatrices& points) {
  HWY_DYNAMIC_DISPATCH(transform_gradients)(tiling, tiles, channels, g, points);
}

void transform_filter_gradient(const PointMatrices& sums, int64_t channels, float* y) {
  HWY_DYNAMIC_DISPATCH(transform_filter_gradient)(sums, channels, y);
}

}  // namespace rush::kernels
#endif
