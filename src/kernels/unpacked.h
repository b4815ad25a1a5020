#pragma once

#include <cstdint>

#include "kernels/matmul.h"

namespace rush::kernels {

/// With more rows than this, callers pack B.
constexpr int64_t kMostUnpackedRows = 8;

/// `C = A B` on the calling thread, with B read where it lies. One of B's strides is 1, and no size is zero. The rows
/// of A and C are consecutive values, a stride apart.
void multiply_unpacked(const MatmulShape& shape, const float* a, int64_t a_stride, const Matrix& b, float* c,
                       int64_t c_stride);

}  // namespace rush::kernels
