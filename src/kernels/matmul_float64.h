#pragma once

#include <cstdint>

#include "kernels/matmul.h"

// The float64 form of matmul.h. It has no epilogue.

namespace rush::kernels::float64 {

/// The number of doubles that `pack_matrix` writes.
int64_t packed_matrix_size(int64_t k, int64_t n);

/// Rearranges `B[k, n]` into the order in which `matmul` reads it. `packed` is aligned to 64 bytes.
void pack_matrix(const double* b, int64_t row_stride, int64_t column_stride, int64_t k, int64_t n, double* packed);

/// `C = A B` on the context's threads. The rows of A are consecutive values, a stride apart, and C is dense.
void matmul(const MatmulShape& shape, const double* a, int64_t a_stride, const double* packed_b, double* c);

}  // namespace rush::kernels::float64
