#include "kernels/rows.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/integers.h"
#include "base/parallel.h"
#include "kernels/targets.h"
#include "kernels/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rows.cpp"
#include <hwy/foreach_target.h>

#include "kernels/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

// A row's passes each wait for the reduction that ends the last. So each pass goes over a few short rows, whose work
// the processor can overlap.
constexpr int64_t kRowsAtOnce = 16;

int64_t rows_at_once(int64_t count) { return std::clamp<int64_t>(2048 / std::max<int64_t>(count, 1), 1, kRowsAtOnce); }

void softmax_rows(const float* x, float* y, int64_t rows, int64_t count) {
  for (int64_t taken = 0; rows > 0; rows -= taken, x += taken * count, y += taken * count) {
    taken = std::min(rows, rows_at_once(count));
    float peaks[kRowsAtOnce];
    float scales[kRowsAtOnce];
    for (int64_t r = 0; r < taken; ++r)
      peaks[r] = largest(count, [&](int64_t i, auto lanes) { return lanes.load(x + r * count + i); });
    for (int64_t r = 0; r < taken; ++r) {
      scales[r] = 1 / sum(count, [&, peak = splat(peaks[r])](int64_t i, auto lanes) {
                    const Vector weight = exp(lanes.load(x + r * count + i) - peak);
                    lanes.store(weight, y + r * count + i);
                    return weight;
                  });
    }
    for (int64_t r = 0; r < taken; ++r) {
      float* row = y + r * count;
      for_each_vector(count, [&, scale = splat(scales[r])](int64_t i, auto lanes) {
        lanes.store(lanes.load(row + i) * scale, row + i);
      });
    }
  }
}

void log_softmax_row(const float* x, float* y, int64_t count) {
  const Vector peak = splat(largest(count, [&](int64_t i, auto lanes) { return lanes.load(x + i); }));
  const double total = sum(count, [&](int64_t i, auto lanes) { return exp_of_negative(lanes.load(x + i) - peak); });
  // Subtracted one after the other, because a large peak would swallow the logarithm.
  const Vector log_total = splat(std::log(total));
  for_each_vector(count, [&](int64_t i, auto lanes) { lanes.store(lanes.load(x + i) - peak - log_total, y + i); });
}

constexpr int64_t kMostColumns = 256;

void softmax_columns(const float* x, float* y, int64_t rows, int64_t columns, int64_t stride, bool logarithmic) {
  constexpr int64_t kStretch = 64;  // Rows that are summed apart, so that the error grows more slowly.
  HWY_ALIGN float peaks[kMostColumns];
  HWY_ALIGN float totals[kMostColumns];
  HWY_ALIGN float sums[kMostColumns];
  const auto each = [&](int64_t begin, int64_t end, const auto& body) {
    for (int64_t row = begin; row < end; ++row)
      for_each_vector(columns, [&](int64_t i, auto lanes) { body(row * stride + i, i, lanes); });
  };
  each(0, 1, [&](int64_t at, int64_t i, auto lanes) {
    store(lanes.load(x + at), peaks + i);
    store(zeros(), totals + i);
    store(zeros(), sums + i);
  });
  each(1, rows,
       [&](int64_t at, int64_t i, auto lanes) { store(hn::Max(lanes.load(x + at), load(peaks + i)), peaks + i); });
  for (int64_t row = 0; row < rows; row += kStretch) {
    each(row, std::min(row + kStretch, rows), [&](int64_t at, int64_t i, auto lanes) {
      const Vector shifted = lanes.load(x + at) - load(peaks + i);
      const Vector weight = exp(shifted);
      lanes.store(logarithmic ? shifted : weight, y + at);
      store(load(sums + i) + weight, sums + i);
    });
    each(0, 1, [&](int64_t, int64_t i, auto) {
      store(load(totals + i) + load(sums + i), totals + i);
      store(zeros(), sums + i);
    });
  }
  each(0, 1, [&](int64_t, int64_t i, auto) {
    store(logarithmic ? log(load(totals + i)) : splat(1.0f) / load(totals + i), totals + i);
  });
  each(0, rows, [&](int64_t at, int64_t i, auto lanes) {
    lanes.store(logarithmic ? lanes.load(y + at) - load(totals + i) : lanes.load(y + at) * load(totals + i), y + at);
  });
}

double sum_row(const float* x, int64_t count) {
  return sum(count, [&](int64_t i, auto lanes) { return lanes.load(x + i); });
}

void layer_norm_rows(const LayerNorm& norm, const float* x, float* y, int64_t rows, int64_t count) {
  const double share = 1.0 / count;
  for (int64_t taken = 0; rows > 0; rows -= taken, x += taken * count, y += taken * count) {
    taken = std::min(rows, rows_at_once(count));
    float means[kRowsAtOnce];
    float rests[kRowsAtOnce];
    float scales[kRowsAtOnce];
    for (int64_t r = 0; r < taken; ++r)
      means[r] = sum(count, [&](int64_t i, auto lanes) { return lanes.load(x + r * count + i); }) * share;
    for (int64_t r = 0; r < taken; ++r) {
      const float mean = means[r];
      float rest_of_mean = 0;
      const auto centred = [&](int64_t i, auto lanes) {
        return lanes.load(x + r * count + i) - splat(mean) - splat(rest_of_mean);
      };
      const auto square = [&](int64_t i, auto lanes) { return centred(i, lanes) * centred(i, lanes); };
      float variance = sum(count, square) * share;
      if (mean * mean > variance) {
        // This far from zero, the rounding of the mean shows against the spread.
        rest_of_mean = sum(count, centred) * share;
        variance = sum(count, square) * share;
      }
      rests[r] = rest_of_mean;
      scales[r] = 1 / std::sqrt(variance + norm.epsilon);
    }
    for (int64_t r = 0; r < taken; ++r) {
      for_each_vector(
          count, [=, mean = splat(means[r]), rest = splat(rests[r]), scale = splat(scales[r])](int64_t i, auto lanes) {
            Vector v = (lanes.load(x + r * count + i) - mean - rest) * scale;
            if (norm.weight != nullptr) v = v * lanes.load(norm.weight + i);
            if (norm.bias != nullptr) v = v + lanes.load(norm.bias + i);
            lanes.store(v, y + r * count + i);
          });
    }
  }
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(softmax_rows);
HWY_EXPORT(log_softmax_row);
HWY_EXPORT(softmax_columns);
HWY_EXPORT(sum_row);
HWY_EXPORT(layer_norm_rows);

void softmax(const float* x, float* y, int64_t rows, int64_t columns) {
  parallel_for(rows, 4 * columns, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(softmax_rows)(x + begin * columns, y + begin * columns, end - begin, columns);
  });
}

void log_softmax(const float* x, float* y, int64_t rows, int64_t columns) {
  parallel_each(rows, 4 * columns, [&](int64_t row) {
    HWY_DYNAMIC_DISPATCH(log_softmax_row)(x + row * columns, y + row * columns, columns);
  });
}

void softmax_across(const float* x, float* y, int64_t outer, int64_t length, int64_t inner, bool logarithmic) {
  constexpr int64_t kWidth = HWY_NAMESPACE::kMostColumns;
  constexpr int64_t kLongestTurnedRow = 16;
  if (inner == 1 && length <= kLongestTurnedRow) {
    return parallel_each(ceil_div(outer, kWidth), 4 * length * kWidth, [&](int64_t task) {
      const int64_t count = std::min(kWidth, outer - task * kWidth);
      alignas(64) float turned[kLongestTurnedRow * kWidth];
      transpose(x + task * kWidth * length, length, turned, kWidth, count, length);
      HWY_DYNAMIC_DISPATCH(softmax_columns)(turned, turned, length, count, kWidth, logarithmic);
      transpose(turned, kWidth, y + task * kWidth * length, length, length, count);
    });
  }
  const int64_t blocks = ceil_div(inner, kWidth);
  parallel_each(outer * blocks, 4 * length * std::min(inner, kWidth), [&](int64_t task) {
    const int64_t column = task % blocks * kWidth;
    const int64_t at = task / blocks * length * inner + column;
    HWY_DYNAMIC_DISPATCH(softmax_columns)(x + at, y + at, length, std::min(kWidth, inner - column), inner, logarithmic);
  });
}

double sum_row(const float* x, int64_t count) { return HWY_DYNAMIC_DISPATCH(sum_row)(x, count); }

void sum_rows(const float* x, float* y, int64_t rows, int64_t columns, float scale) {
  // A long row is summed in pieces that threads can share. They are the same on any number of threads.
  constexpr int64_t kMostPieces = 64;
  constexpr int64_t kShortestPiece = 1 << 15;
  const int64_t piece = std::max(ceil_div(columns, kMostPieces), kShortestPiece);
  parallel_each(rows, columns, [&](int64_t row) {
    const float* values = x + row * columns;
    if (columns <= piece) return void(y[row] = scale * sum_row(values, columns));
    double sums[kMostPieces] = {};
    parallel_each(ceil_div(columns, piece), piece,
                  [&](int64_t i) { sums[i] = sum_row(values + i * piece, std::min(piece, columns - i * piece)); });
    y[row] = scale * std::accumulate(std::begin(sums), std::end(sums), 0.0);
  });
}

void layer_norm(const LayerNorm& norm, const float* x, float* y, int64_t rows, int64_t columns) {
  parallel_for(rows, 4 * columns, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(layer_norm_rows)(norm, x + begin * columns, y + begin * columns, end - begin, columns);
  });
}

}  // namespace rush::kernels
#endif
