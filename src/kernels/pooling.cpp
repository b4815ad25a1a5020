#include "kernels/pooling.h"

#include <algorithm>

#include "base/integers.h"
#include "base/parallel.h"
#include "base/watchdog.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pooling.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

/// The inputs of one output pixel.
struct Field {
  const float* corner;
  int64_t rows;
  int64_t row_step;
  int64_t columns;
  int64_t column_step;
  float divisor;
};

struct Largest {
  static Vector identity() { return splat(-kInfinity); }
  static Vector combine(Vector a, Vector b) { return maximum(a, b); }
  static Vector conclude(Vector v, float /*divisor*/) { return v; }
};

struct Average {
  static Vector identity() { return zeros(); }
  static Vector combine(Vector a, Vector b) { return a + b; }
  static Vector conclude(Vector v, float divisor) { return v / splat(divisor); }
};

// Each stretch of a line is reduced by itself first, which keeps the rounding of a large average small.
constexpr int64_t kStretch = 256;

template <typename Reduction, int Vectors, typename Lanes>
HWY_INLINE void reduce_field(const Field& field, int64_t channel, Lanes lanes, float* y) {
  Vector totals[Vectors];
  RUSHLIGHT_UNROLL
  for (Vector& total : totals) total = Reduction::identity();
  for (int64_t row = 0; row < field.rows; ++row) {
    const float* line = field.corner + row * field.row_step + channel;
    for (int64_t column = 0; column < field.columns;) {
      const int64_t end = std::min(column + kStretch, field.columns);
      Vector parts[Vectors];
      RUSHLIGHT_UNROLL
      for (int v = 0; v < Vectors; ++v) parts[v] = lanes.load(line + column * field.column_step + v * kLanes);
      while (++column < end) {
        RUSHLIGHT_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          parts[v] = Reduction::combine(parts[v], lanes.load(line + column * field.column_step + v * kLanes));
        }
      }
      RUSHLIGHT_UNROLL
      for (int v = 0; v < Vectors; ++v) totals[v] = Reduction::combine(totals[v], parts[v]);
    }
  }
  RUSHLIGHT_UNROLL
  for (int v = 0; v < Vectors; ++v)
    lanes.store(Reduction::conclude(totals[v], field.divisor), y + channel + v * kLanes);
}

/// Computes some channels of one line of the output. Lines are counted across the batch.
template <typename Reduction>
void pool_line(const PoolShape& shape, int64_t line, int64_t begin, int64_t end, const float* x, float* y) {
  constexpr int kVectors = 4;
  const int64_t line_size = shape.width * shape.channels;
  const PoolSpan& rows = shape.rows[line % std::ssize(shape.rows)];
  const float* image = x + line / std::ssize(shape.rows) * shape.height * line_size;
  y += line * std::ssize(shape.columns) * shape.channels;
  for (const PoolSpan& columns : shape.columns) {
    const Field field{image + rows.first * line_size + columns.first * shape.channels,
                      rows.count,
                      shape.row_dilation * line_size,
                      columns.count,
                      shape.column_dilation * shape.channels,
                      static_cast<float>(rows.divisor * columns.divisor)};
    if (rows.count * columns.count > kStretch) checkpoint(rows.count * columns.count * (end - begin));
    int64_t channel = begin;
    for (; channel + kVectors * kLanes <= end; channel += kVectors * kLanes) {
      reduce_field<Reduction, kVectors>(field, channel, Whole(), y);
    }
    for_each_vector(end - channel,
                    [&](int64_t i, auto lanes) { reduce_field<Reduction, 1>(field, channel + i, lanes, y); });
    y += shape.channels;
  }
}

template <typename Reduction>
void pool(const PoolShape& shape, const float* x, float* y) {
  // Threads share out the lines. Where those are too few, as in global pooling, they share out the channels too.
  constexpr int64_t kSliceChannels = 64;
  const int64_t lines = shape.batch * std::ssize(shape.rows);
  if (lines == 0 || shape.channels == 0) return;
  const int64_t slice = lines < thread_count() ? kSliceChannels : shape.channels;
  const int64_t slices = ceil_div(shape.channels, slice);
  const int64_t cost = ceil_div(shape.height, std::ssize(shape.rows)) * shape.width * slice;
  parallel_each(lines * slices, cost, [&](int64_t i) {
    const int64_t channel = i % slices * slice;
    pool_line<Reduction>(shape, i / slices, channel, std::min(channel + slice, shape.channels), x, y);
  });
}

}  // namespace

void max_pool(const PoolShape& shape, const float* x, float* y) { pool<Largest>(shape, x, y); }
void average_pool(const PoolShape& shape, const float* x, float* y) { pool<Average>(shape, x, y); }

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(max_pool);
HWY_EXPORT(average_pool);

void max_pool(const PoolShape& shape, const float* x, float* y) { HWY_DYNAMIC_DISPATCH(max_pool)(shape, x, y); }
void average_pool(const PoolShape& shape, const float* x, float* y) { HWY_DYNAMIC_DISPATCH(average_pool)(shape, x, y); }

}  // namespace rush::kernels
#endif
