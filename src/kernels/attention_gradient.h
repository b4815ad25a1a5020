#pragma once

#include "kernels/attention.h"

namespace rush::kernels {

/// The three arguments of an attention, or their gradients.
template <typename T>
struct AttentionArrays {
  Heads<T> q;
  Heads<T> k;
  Heads<T> v;
};

/// In floats, for the context's thread count.
int64_t attention_gradient_scratch_size(const AttentionShape& shape);

/// The gradients of `attention`, given that of its result, on the context's threads. It computes the weights again, a
/// band of queries at a time, so its memory grows only with the number of keys.
void attention_gradient(const AttentionShape& shape, const AttentionArrays<const float>& x, Heads<const float> mask,
                        Heads<const float> g, const AttentionArrays<float>& y, float* scratch);

}  // namespace rush::kernels
