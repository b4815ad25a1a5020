#pragma once

#include <cstdint>

namespace rush::kernels {

/// On the calling thread.
double sum_row(const float* x, int64_t count);

// Kernels that reduce along the rows of a dense float32 matrix. They run on the context's threads, and where the
// result is a matrix, `y` may be `x`.

void softmax(const float* x, float* y, int64_t rows, int64_t columns);
void log_softmax(const float* x, float* y, int64_t rows, int64_t columns);

/// Either of those along the middle axis of `[outer, length, inner]`. The lanes lie across the lines, so it suits short
/// rows too.
void softmax_across(const float* x, float* y, int64_t outer, int64_t length, int64_t inner, bool logarithmic);

/// `y[row] = scale * sum(x[row, :])`.
void sum_rows(const float* x, float* y, int64_t rows, int64_t columns, float scale);

struct LayerNorm {
  const float* weight;  ///< One value a column, or null.
  const float* bias;    ///< Likewise.
  float epsilon;
};

void layer_norm(const LayerNorm& norm, const float* x, float* y, int64_t rows, int64_t columns);

}  // namespace rush::kernels
