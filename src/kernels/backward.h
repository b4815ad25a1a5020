#pragma once

#include <cstdint>

#include "kernels/pooling.h"
#include "kernels/rows.h"

// What training needs beside the products. Images are dense, channels-last float32, and so rows of channels.

namespace rush::kernels {

/// `y = g` where `x` is strictly between the bounds, or is NaN, and else 0. A NaN bound is none. Runs on this thread.
void gate(const float* x, const float* g, float low, float high, float* y, int64_t count);

/// Rows of channels, with a value for each channel to subtract. That may be null.
struct Centred {
  const float* values;
  const float* centre;
};

// The rest run on the context's threads.

/// For each channel, the sum of `a` and that of `a * b`.
void channel_sums(Centred a, Centred b, int64_t rows, int64_t channels, float* sums, float* products);

/// `y = (g - offset - (x - centre) * slope) * scale`, with the last four given for each channel.
void batch_norm_gradient(Centred x, const float* g, const float* slope, const float* offset, const float* scale,
                         int64_t rows, int64_t channels, float* y);

/// The gradient of a layer norm's input, and for each row the mean and the reciprocal of the deviation.
struct LayerNormGradient {
  float* of_input;
  float* centres;
  float* scales;
};

void layer_norm_gradient(const LayerNorm& norm, const float* x, const float* g, int64_t rows, int64_t columns,
                         LayerNormGradient y);

/// Sends each output's gradient to the first input that holds its window's maximum.
void max_pool_gradient(const PoolShape& shape, const float* x, const float* g, float* y);

}  // namespace rush::kernels
