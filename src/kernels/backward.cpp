#include "kernels/backward.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/integers.h"
#include "base/parallel.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/backward.cpp"
#include <hwy/foreach_target.h>

#include "kernels/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

void gate(const float* x, const float* g, float low, float high, float* y, int64_t count) {
  for_each_vector(count, [=](int64_t i, auto lanes) {
    const Vector v = lanes.load(x + i);
    lanes.store(hn::IfThenZeroElse(hn::Or(v <= splat(low), v >= splat(high)), lanes.load(g + i)), y + i);
  });
}

/// Adds a few rows in float32, and then their totals to `sums` and `products`.
void add_channel_sums(Centred a, Centred b, int64_t rows, int64_t channels, double* sums, double* products) {
  for_each_vector(channels, [=](int64_t c, auto lanes) {
    const Vector a_centre = a.centre != nullptr ? lanes.load(a.centre + c) : zeros();
    const Vector b_centre = b.centre != nullptr ? lanes.load(b.centre + c) : zeros();
    Vector sum = zeros();
    Vector product = zeros();
    for (int64_t at = c; at < rows * channels; at += channels) {
      const Vector v = lanes.load(a.values + at) - a_centre;
      sum = sum + v;
      product = hn::MulAdd(v, lanes.load(b.values + at) - b_centre, product);
    }
    float totals[2][kLanes];
    store(sum, totals[0]);
    store(product, totals[1]);
    for (int64_t i = 0; i < std::min(kLanes, channels - c); ++i) {
      sums[c + i] += totals[0][i];
      products[c + i] += totals[1][i];
    }
  });
}

void batch_norm_rows(Centred x, const float* g, const float* slope, const float* offset, const float* scale,
                     int64_t rows, int64_t channels, float* y) {
  for (int64_t at = 0; at < rows * channels; at += channels) {
    for_each_vector(channels, [=](int64_t c, auto lanes) {
      const Vector centred = lanes.load(x.values + at + c) - lanes.load(x.centre + c);
      const Vector rest =
          hn::NegMulAdd(centred, lanes.load(slope + c), lanes.load(g + at + c) - lanes.load(offset + c));
      lanes.store(rest * lanes.load(scale + c), y + at + c);
    });
  }
}

void layer_norm_row_gradient(const LayerNorm& norm, const float* x, const float* g, int64_t count,
                             LayerNormGradient y) {
  *y.centres = sum(count, [&](int64_t i, auto lanes) { return lanes.load(x + i); }) / count;
  const Vector centre = splat(*y.centres);
  const auto centred = [&](int64_t i, auto lanes) { return lanes.load(x + i) - centre; };
  const auto weighted = [&](int64_t i, auto lanes) {
    return norm.weight != nullptr ? lanes.load(g + i) * lanes.load(norm.weight + i) : lanes.load(g + i);
  };
  const double squares = sum(count, [&](int64_t i, auto lanes) { return centred(i, lanes) * centred(i, lanes); });
  const double products = sum(count, [&](int64_t i, auto lanes) { return centred(i, lanes) * weighted(i, lanes); });
  const double precision = 1 / (squares / count + norm.epsilon);
  *y.scales = std::sqrt(precision);
  const Vector offset = splat(sum(count, weighted) / count);
  const Vector slope = splat(products / count * precision);
  const Vector scale = splat(*y.scales);
  for_each_vector(count, [&](int64_t i, auto lanes) {
    lanes.store(hn::NegMulAdd(centred(i, lanes), slope, weighted(i, lanes) - offset) * scale, y.of_input + i);
  });
}

/// For one window. As in PyTorch, the first of equal values wins, but the last NaN.
void route_window(const PoolShape& shape, const PoolSpan& row, const PoolSpan& column, const float* x, const float* g,
                  float* y) {
  const auto place = [&](int64_t i, int64_t j) {
    return ((row.first + i * shape.row_dilation) * shape.width + column.first + j * shape.column_dilation) *
           shape.channels;
  };
  const auto for_each_tap = [&](const auto& visit) HWY_ATTR {
    for (int64_t i = 0, tap = 0; i < row.count; ++i) {
      for (int64_t j = 0; j < column.count; ++j) visit(place(i, j), tap++);
    }
  };
  const auto number = [](int64_t tap) HWY_ATTR { return hn::Set(Integers(), static_cast<int32_t>(tap)); };
  for_each_vector(shape.channels, [&](int64_t c, auto lanes) {
    Vector best = splat(-kInfinity);
    auto winner = number(0);
    for_each_tap([&](int64_t at, int64_t tap) {
      const Vector v = lanes.load(x + at + c);
      const auto wins = hn::Or(v > best, hn::IsNaN(v));
      best = hn::IfThenElse(wins, v, best);
      winner = hn::IfThenElse(hn::RebindMask(Integers(), wins), number(tap), winner);
    });
    // The gradient goes back by channel or by tap. A channel costs about as much as two taps.
    if (const int64_t used = std::min(kLanes, shape.channels - c); 2 * used < row.count * column.count) {
      int32_t taps[kLanes];
      hn::StoreU(winner, Integers(), taps);
      for (int64_t k = 0; k < used; ++k) y[place(taps[k] / column.count, taps[k] % column.count) + c + k] += g[c + k];
      return;
    }
    for_each_tap([&](int64_t at, int64_t tap) {
      const Vector share = hn::IfThenElseZero(hn::RebindMask(Floats(), winner == number(tap)), lanes.load(g + c));
      lanes.store(lanes.load(y + at + c) + share, y + at + c);
    });
  });
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(gate);
HWY_EXPORT(add_channel_sums);
HWY_EXPORT(batch_norm_rows);
HWY_EXPORT(layer_norm_row_gradient);
HWY_EXPORT(route_window);

void gate(const float* x, const float* g, float low, float high, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(gate)(x, g, low, high, y, count);
}

void channel_sums(Centred a, Centred b, int64_t rows, int64_t channels, float* sums, float* products) {
  // The pieces don't depend on the thread count, so neither does the rounding.
  constexpr int64_t kBlockRows = 32;
  constexpr int64_t kMostPieces = 16;
  const int64_t blocks = ceil_div(rows, kBlockRows);
  const int64_t pieces = std::clamp<int64_t>(blocks, 1, kMostPieces);
  std::vector<double> totals(pieces * 2 * channels);
  parallel_each(pieces, rows * channels / pieces, [&](int64_t piece) {
    double* own = totals.data() + piece * 2 * channels;
    for (int64_t block = blocks * piece / pieces; block < blocks * (piece + 1) / pieces; ++block) {
      const int64_t at = block * kBlockRows * channels;
      HWY_DYNAMIC_DISPATCH(add_channel_sums)({a.values + at, a.centre}, {b.values + at, b.centre},
                                             std::min(kBlockRows, rows - block * kBlockRows), channels, own,
                                             own + channels);
    }
  });
  for (size_t i = 2 * channels; i < totals.size(); ++i) totals[i % (2 * channels)] += totals[i];
  std::copy_n(totals.begin(), channels, sums);
  std::copy_n(totals.begin() + channels, channels, products);
}

void batch_norm_gradient(Centred x, const float* g, const float* slope, const float* offset, const float* scale,
                         int64_t rows, int64_t channels, float* y) {
  parallel_for(rows, 3 * channels, [&](int64_t begin, int64_t end) {
    const int64_t at = begin * channels;
    HWY_DYNAMIC_DISPATCH(batch_norm_rows)({x.values + at, x.centre}, g + at, slope, offset, scale, end - begin,
                                          channels, y + at);
  });
}

void layer_norm_gradient(const LayerNorm& norm, const float* x, const float* g, int64_t rows, int64_t columns,
                         LayerNormGradient y) {
  parallel_each(rows, 6 * columns, [&](int64_t row) {
    const int64_t at = row * columns;
    HWY_DYNAMIC_DISPATCH(layer_norm_row_gradient)(norm, x + at, g + at, columns,
                                                  {y.of_input + at, y.centres + row, y.scales + row});
  });
}

void max_pool_gradient(const PoolShape& shape, const float* x, const float* g, float* y) {
  const int64_t image = shape.height * shape.width * shape.channels;
  const int64_t pooled = std::ssize(shape.rows) * std::ssize(shape.columns) * shape.channels;
  parallel_each(shape.batch, 4 * image, [&](int64_t n) {
    std::fill_n(y + n * image, image, 0.0f);
    const float* next = g + n * pooled;
    for (const PoolSpan& row : shape.rows) {
      for (const PoolSpan& column : shape.columns) {
        HWY_DYNAMIC_DISPATCH(route_window)(shape, row, column, x + n * image, next, y + n * image);
        next += shape.channels;
      }
    }
  });
}

}  // namespace rush::kernels
#endif
