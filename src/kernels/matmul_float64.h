#pragma once

#include <cstdint>

#include "kernels/matmul.h"

// The float64 form of matmul.h. It has no epilogue.

namespace rush::kernels::float64 {

/// A matrix with any strides, counted in values.
struct Matrix {
  const double* values;
  int64_t row_stride;
  int64_t column_stride = 1;

  Matrix from(int64_t row, int64_t column) const {
    return {values + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  Matrix transposed() const { return {values, column_stride, row_stride}; }
};

/// The number of doubles that `pack_matrix` writes.
int64_t packed_matrix_size(int64_t k, int64_t n);

/// Rearranges `B[k, n]` into the order in which `matmul` reads it. `packed` is aligned to 64 bytes.
void pack_matrix(const double* b, int64_t row_stride, int64_t column_stride, int64_t k, int64_t n, double* packed);

/// `C = A B` on the context's threads. The rows of A are consecutive values, a stride apart, and C is dense.
void matmul(const MatmulShape& shape, const double* a, int64_t a_stride, const double* packed_b, double* c);

/// `C = A B` or `C -= A B`, for factors that are read where they lie.
struct Product {
  MatmulShape shape;
  Matrix a;
  Matrix b;
  double* c;
  int64_t c_stride;
  bool subtracts = false;
};

/// The doubles of working memory that each thread needs for this shape, or for any smaller one. They fill whole cache
/// lines.
int64_t product_scratch_size(const MatmulShape& shape);

/// Runs on the context's threads. It packs a block of B at a time, and nothing if a factor is a vector. `scratch` is
/// aligned to 64 bytes.
void multiply(const Product& product, double* scratch);

}  // namespace rush::kernels::float64
