// Batches of products whose matrices are so small that packing them would take longer than multiplying them.
#pragma once

#include <cstdint>

#include "kernels/matmul.h"

namespace rush::kernels {

/// The most elements that a right factor may have.
constexpr int64_t kLargestSmallFactor = 2048;

/// Matrices that have the same strides, and start anywhere.
template <typename T>
struct Matrices {
  const T* values;
  const int64_t* starts;
  int64_t row_stride;
  int64_t column_stride;
};

/// `C = A B` for `count` pairs, on the calling thread. The results are dense and consecutive. No size is zero.
void small_products(const MatmulShape& shape, int64_t count, const Matrices<float>& a, const Matrices<float>& b,
                    float* c);
void small_products(const MatmulShape& shape, int64_t count, const Matrices<double>& a, const Matrices<double>& b,
                    double* c);

}  // namespace rush::kernels
