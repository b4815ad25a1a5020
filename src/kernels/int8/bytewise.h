#pragma once

#include <cstdint>

#include "kernels/int8/grid.h"

// Kernels over runs of quantized bytes, on the calling thread. `y` may be an argument of its own type.

namespace rush::kernels {

void quantize(const float* x, const Grid& grid, uint8_t* y, int64_t count);
void dequantize(const uint8_t* x, const Grid& grid, float* y, int64_t count);

/// The extremes of some values and of zero. A NaN among the values makes one of them NaN.
struct Extremes {
  float least = 0;
  float most = 0;
};
Extremes extremes(const float* x, int64_t count);

/// The largest byte that the next function gives.
constexpr int largest_dynamic_byte(bool reduce_range) { return reduce_range ? 128 : 255; }
/// Quantizes onto the grid that just covers the values, with half the steps if `reduce_range`, and returns that grid.
inline Grid quantize_dynamically(const float* x, bool reduce_range, uint8_t* y, int64_t count) {
  const auto [least, most] = extremes(x, count);
  const Grid grid = grid_covering(least, most, reduce_range ? 127 : 255);
  quantize(x, grid, y, count);
  return grid;
}

struct ByteRun {
  const uint8_t* values;
  Grid grid;
};
void add(const ByteRun& a, const ByteRun& b, const Grid& grid, uint8_t* y, int64_t count);
void multiply(const ByteRun& a, const ByteRun& b, const Grid& grid, uint8_t* y, int64_t count);

/// `y = table[x]`, which is any function of one byte.
void look_up(const uint8_t* table, const uint8_t* x, uint8_t* y, int64_t count);

}  // namespace rush::kernels
