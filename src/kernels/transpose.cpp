#include "kernels/transpose.h"

#include <algorithm>
#include <cstring>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/transpose.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

// A band this tall fills whole cache lines of the output.
constexpr int64_t kBandRows = 16;

HWY_INLINE void transpose_singly(const float* x, int64_t x_stride, float* y, int64_t y_stride, int64_t rows,
                                 int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      std::memcpy(y + column * y_stride + row, x + row * x_stride + column, sizeof(float));
    }
  }
}

HWY_INLINE void transpose_4x4(const float* x, int64_t x_stride, float* y, int64_t y_stride) {
#if HWY_TARGET == HWY_SCALAR
  transpose_singly(x, x_stride, y, y_stride, 4, 4);
#else
  const hn::FixedTag<float, 4> d;
  const auto row0 = hn::LoadU(d, x);
  const auto row1 = hn::LoadU(d, x + x_stride);
  const auto row2 = hn::LoadU(d, x + 2 * x_stride);
  const auto row3 = hn::LoadU(d, x + 3 * x_stride);
  const auto left_even = hn::InterleaveLower(d, row0, row2);
  const auto left_odd = hn::InterleaveLower(d, row1, row3);
  const auto right_even = hn::InterleaveUpper(d, row0, row2);
  const auto right_odd = hn::InterleaveUpper(d, row1, row3);
  hn::StoreU(hn::InterleaveLower(d, left_even, left_odd), d, y);
  hn::StoreU(hn::InterleaveUpper(d, left_even, left_odd), d, y + y_stride);
  hn::StoreU(hn::InterleaveLower(d, right_even, right_odd), d, y + 2 * y_stride);
  hn::StoreU(hn::InterleaveUpper(d, right_even, right_odd), d, y + 3 * y_stride);
#endif
}

/// Turns the planes of a colour image into pixels.
void interleave_three(const float* x, int64_t x_stride, float* y, int64_t columns) {
  int64_t i = 0;
  for (; i + kLanes <= columns; i += kLanes) {
    hn::StoreInterleaved3(load(x + i), load(x + x_stride + i), load(x + 2 * x_stride + i), Floats(), y + 3 * i);
  }
  transpose_singly(x + i, x_stride, y + 3 * i, 3, 3, columns - i);
}

void transpose_band(const float* x, int64_t x_stride, float* y, int64_t y_stride, int64_t rows, int64_t columns) {
  const int64_t block_rows = rows / 4 * 4;
  int64_t column = 0;
  for (; column + 4 <= columns; column += 4) {
    for (int64_t row = 0; row < block_rows; row += 4) {
      transpose_4x4(x + row * x_stride + column, x_stride, y + column * y_stride + row, y_stride);
    }
    if (block_rows == rows) continue;
    transpose_singly(x + block_rows * x_stride + column, x_stride, y + column * y_stride + block_rows, y_stride,
                     rows - block_rows, 4);
  }
  if (column < columns) transpose_singly(x + column, x_stride, y + column * y_stride, y_stride, rows, columns - column);
}

}  // namespace

void transpose(const float* x, int64_t x_stride, float* y, int64_t y_stride, int64_t rows, int64_t columns) {
  if (rows == 3 && y_stride == 3) return interleave_three(x, x_stride, y, columns);
  for (int64_t row = 0; row < rows; row += kBandRows) {
    transpose_band(x + row * x_stride, x_stride, y + row, y_stride, std::min(kBandRows, rows - row), columns);
  }
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(transpose);

void transpose(const float* x, int64_t x_stride, float* y, int64_t y_stride, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(transpose)(x, x_stride, y, y_stride, rows, columns);
}

}  // namespace rush::kernels
#endif
