#pragma once

#include <cstdint>
#include <span>

#include "kernels/epilogue.h"

namespace rush::kernels {

/// A float32 matrix with any strides, counted in values.
struct Matrix {
  const float* values;
  int64_t row_stride;
  int64_t column_stride = 1;
};

/// The sizes of `C[m, n] = A[m, k] B[k, n]`. Any may be zero.
struct MatmulShape {
  int64_t m;
  int64_t n;
  int64_t k;
};

/// The number of floats that `pack_matrix` writes.
int64_t packed_matrix_size(int64_t k, int64_t n);

/// Rearranges `B[k, n]` into the order in which `matmul` reads it. `packed` is aligned to 64 bytes.
void pack_matrix(const Matrix& b, int64_t k, int64_t n, float* packed);

/// `C = epilogue(A B)` on the context's threads. The rows of A and C are consecutive values, a stride apart.
void matmul(const MatmulShape& shape, const float* a, int64_t a_stride, const float* packed_b, float* c,
            int64_t c_stride, const Epilogue& epilogue);

/// The same for dense A and C whose rows are equally long sequences, of each of which only the first `counts[i]` rows
/// are wanted. The other rows of C become zeros.
void padded_matmul(const MatmulShape& shape, std::span<const int64_t> counts, const float* a, const float* packed_b,
                   float* c, const Epilogue& epilogue);

}  // namespace rush::kernels
