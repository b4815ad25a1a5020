#pragma once

#include <cstdint>

namespace rush::kernels {

// Kernels that reduce along the rows of a dense float32 matrix. They run on the context's threads, and where the
// result is a matrix, `y` may be `x`.

void softmax(const float* x, float* y, int64_t rows, int64_t columns);
void log_softmax(const float* x, float* y, int64_t rows, int64_t columns);

/// `y[row] = scale * sum(x[row, :])`.
void sum_rows(const float* x, float* y, int64_t rows, int64_t columns, float scale);

struct LayerNorm {
  const float* weight;  ///< One value a column, or null.
  const float* bias;    ///< Likewise.
  float epsilon;
};

void layer_norm(const LayerNorm& norm, const float* x, float* y, int64_t rows, int64_t columns);

}  // namespace rush::kernels
