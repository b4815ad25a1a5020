#pragma once

#include <cstdint>

namespace rush::kernels {

/// `y[column * y_stride + row] = x[row * x_stride + column]`, on the calling thread. The bits are moved untouched.
void transpose(const float* x, int64_t x_stride, float* y, int64_t y_stride, int64_t rows, int64_t columns);

/// Copies `rows` rows of `count` 4-byte elements, on the calling thread. It suits short rows.
void copy_rows(const float* x, int64_t x_stride, float* y, int64_t y_stride, int64_t rows, int64_t count);

/// Fills each row of a dense matrix with one of the elements that are `x_stride` apart.
void repeat_along_rows(const float* x, int64_t x_stride, float* y, int64_t rows, int64_t count);

/// `y[i] = last[-i]`, on the calling thread.
void reverse(const float* last, float* y, int64_t count);

}  // namespace rush::kernels
