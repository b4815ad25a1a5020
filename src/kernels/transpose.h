#pragma once

#include <cstdint>

namespace rush::kernels {

/// `y[column * y_stride + row] = x[row * x_stride + column]`, on the calling thread. The bits are moved untouched.
void transpose(const float* x, int64_t x_stride, float* y, int64_t y_stride, int64_t rows, int64_t columns);

}  // namespace rush::kernels
