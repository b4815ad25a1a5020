#include "kernels/int8/pooling.h"

#include "base/integers.h"
#include "base/parallel.h"
#include "base/watchdog.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int8/pooling.cpp"
#include <hwy/foreach_target.h>

#include "kernels/int8/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

/// Computes one line of the output. Lines are counted across the batch.
template <bool Max>
HWY_INLINE void pool_line_of_bytes(const PoolShape shape, int64_t line, const uint8_t* x, int32_t zero_point,
                                   uint8_t* y) {
  const GridLanes grid({1, zero_point});
  const int64_t line_size = shape.width * shape.channels;
  const PoolSpan rows = shape.rows[line % std::ssize(shape.rows)];
  x += (line / std::ssize(shape.rows) * shape.height + rows.first) * line_size;
  y += line * std::ssize(shape.columns) * shape.channels;
  for (const PoolSpan columns : shape.columns) {
    checkpoint(rows.count * columns.count * shape.channels);
    const Words start = splat_word(Max ? 0 : -zero_point * rows.count * columns.count);
    const Vector share = splat(1.0f / (rows.divisor * columns.divisor));
    for_each_vector(shape.channels, [&](int64_t channel, auto lanes) {
      Words total = start;
      for (int64_t i = 0; i < rows.count; ++i) {
        const uint8_t* from = x + i * shape.row_dilation * line_size + columns.first * shape.channels + channel;
        for (int64_t j = 0; j < columns.count; ++j) {
          const Words bytes = load_bytes(lanes, from + j * shape.column_dilation * shape.channels);
          total = Max ? hn::Max(total, bytes) : total + bytes;
        }
      }
      store_bytes(lanes, Max ? total : grid.round(to_floats(total) * share), y + channel);
    });
    y += shape.channels;
  }
}

}  // namespace

void pool_lines(const PoolShape& shape, bool max, int64_t begin, int64_t end, const uint8_t* x, int32_t zero_point,
                uint8_t* y) {
  for (int64_t line = begin; line < end; ++line) {
    max ? pool_line_of_bytes<true>(shape, line, x, zero_point, y)
        : pool_line_of_bytes<false>(shape, line, x, zero_point, y);
  }
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(pool_lines);

namespace {

void pool_bytes(const PoolShape& shape, bool max, const uint8_t* x, int32_t zero_point, uint8_t* y) {
  if (shape.rows.empty()) return;
  const int64_t cost = ceil_div(shape.height, std::ssize(shape.rows)) * shape.width * shape.channels;
  parallel_for(shape.batch * std::ssize(shape.rows), cost, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(pool_lines)(shape, max, begin, end, x, zero_point, y);
  });
}

}  // namespace

void max_pool(const PoolShape& shape, const uint8_t* x, uint8_t* y) { pool_bytes(shape, true, x, 0, y); }

void average_pool(const PoolShape& shape, const uint8_t* x, int32_t zero_point, uint8_t* y) {
  pool_bytes(shape, false, x, zero_point, y);
}

}  // namespace rush::kernels
#endif
