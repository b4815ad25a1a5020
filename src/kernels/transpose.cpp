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

/// Turns two or three planes into pixels, as for complex numbers and colour images.
void interleave(const float* x, int64_t x_stride, float* y, int64_t rows, int64_t columns) {
  int64_t i = 0;
  for (; rows == 2 && i + kLanes <= columns; i += kLanes)
    hn::StoreInterleaved2(load(x + i), load(x + x_stride + i), Floats(), y + 2 * i);
  for (; i + kLanes <= columns; i += kLanes) {
    hn::StoreInterleaved3(load(x + i), load(x + x_stride + i), load(x + 2 * x_stride + i), Floats(), y + 3 * i);
  }
  transpose_singly(x + i, x_stride, y + rows * i, rows, rows, columns - i);
}

/// The reverse.
void deinterleave(const float* x, float* y, int64_t y_stride, int64_t rows, int64_t columns) {
  int64_t i = 0;
  for (; i + kLanes <= rows; i += kLanes) {
    Vector planes[3];
    if (columns == 2) {
      hn::LoadInterleaved2(Floats(), x + 2 * i, planes[0], planes[1]);
    } else {
      hn::LoadInterleaved3(Floats(), x + 3 * i, planes[0], planes[1], planes[2]);
      store(planes[2], y + 2 * y_stride + i);
    }
    store(planes[0], y + i);
    store(planes[1], y + y_stride + i);
  }
  transpose_singly(x + columns * i, columns, y + i, y_stride, rows - i, columns);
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

void copy_rows(const float* x, int64_t x_stride, float* y, int64_t y_stride, int64_t rows, int64_t count) {
  constexpr hn::CappedTag<float, 8> kTag;
  constexpr int64_t kWidth = hn::MaxLanes(kTag);
  if (x_stride == count && y_stride == count) return void(std::memcpy(y, x, rows * count * sizeof(float)));
  const auto each_row = [&](const auto& copy) {
    for (int64_t row = 0; row < rows; ++row) copy(x + row * x_stride, y + row * y_stride);
  };
  if (count < kWidth)
    return each_row([&](const float* from, float* to) { Part{count}.store(Part{count}.load(from), to); });
  // The last vector overlaps the one before it.
  const int64_t last = count - kWidth;
  if (last <= kWidth) {
    return each_row([&](const float* from, float* to) {
      hn::StoreU(hn::LoadU(kTag, from), kTag, to);
      hn::StoreU(hn::LoadU(kTag, from + last), kTag, to + last);
    });
  }
  each_row([&](const float* from, float* to) {
    for (int64_t i = 0; i < last; i += kWidth) {
      hn::StoreU(hn::LoadU(kTag, from + i), kTag, to + i);
      asm volatile("");  // Or the loop becomes a call to memcpy.
    }
    hn::StoreU(hn::LoadU(kTag, from + last), kTag, to + last);
  });
}

void repeat_along_rows(const float* x, int64_t x_stride, float* y, int64_t rows, int64_t count) {
  const auto repeated = [&](int64_t row) {
    float value = 0;
    std::memcpy(&value, x + row * x_stride, sizeof(value));
    return splat(value);
  };
  // A row's last vector runs on into the next rows, which are written after it.
  const int64_t followed = std::max<int64_t>(rows - (kLanes + count - 1) / count, 0);
  int64_t row = 0;
  for (; count <= kLanes && row < followed; ++row) store(repeated(row), y + row * count);
  for (; row < followed; ++row) {
    const Vector value = repeated(row);
    for (int64_t i = 0; i < count; i += kLanes) store(value, y + row * count + i);
  }
  for (; row < rows; ++row)
    for_each_vector(count, [&](int64_t i, auto lanes) { lanes.store(repeated(row), y + row * count + i); });
}

void reverse(const float* last, float* y, int64_t count) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) store(hn::Reverse(Floats(), load(last - i - (kLanes - 1))), y + i);
  for (; i < count; ++i) std::memcpy(y + i, last - i, sizeof(float));
}

void transpose(const float* x, int64_t x_stride, float* y, int64_t y_stride, int64_t rows, int64_t columns) {
  if ((rows == 2 || rows == 3) && y_stride == rows) return interleave(x, x_stride, y, rows, columns);
  if ((columns == 2 || columns == 3) && x_stride == columns) return deinterleave(x, y, y_stride, rows, columns);
  for (int64_t row = 0; row < rows; row += kBandRows) {
    transpose_band(x + row * x_stride, x_stride, y + row, y_stride, std::min(kBandRows, rows - row), columns);
  }
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(copy_rows);
HWY_EXPORT(repeat_along_rows);
HWY_EXPORT(reverse);
HWY_EXPORT(transpose);

void repeat_along_rows(const float* x, int64_t x_stride, float* y, int64_t rows, int64_t count) {
  HWY_DYNAMIC_DISPATCH(repeat_along_rows)(x, x_stride, y, rows, count);
}

void copy_rows(const float* x, int64_t x_stride, float* y, int64_t y_stride, int64_t rows, int64_t count) {
  HWY_DYNAMIC_DISPATCH(copy_rows)(x, x_stride, y, y_stride, rows, count);
}

void reverse(const float* last, float* y, int64_t count) { HWY_DYNAMIC_DISPATCH(reverse)(last, y, count); }

void transpose(const float* x, int64_t x_stride, float* y, int64_t y_stride, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(transpose)(x, x_stride, y, y_stride, rows, columns);
}

}  // namespace rush::kernels
#endif
