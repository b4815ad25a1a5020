#pragma once

#include <cstdint>

namespace rush::kernels {

struct AttentionShape {
  int64_t batch;
  int64_t heads;
  int64_t key_heads;  ///< Divides `heads`: consecutive query heads share one head of keys and values.
  int64_t queries;
  int64_t keys;
  int64_t depth;
  int64_t value_depth;
  float scale;
  bool causal;  ///< Query `i` sees the keys up to `i`.
};

/// A `[batch, head, row, column]` array. The strides of an input may be zero.
template <typename T>
struct Heads {
  T* values;
  int64_t batch_stride;
  int64_t head_stride;
  int64_t row_stride;
  int64_t column_stride = 1;  ///< Only keys and values may have another, and then their `row_stride` is 1.
};

/// The number of floats of 64-byte aligned working memory that `attention` needs, for the context's thread count.
int64_t attention_scratch_size(const AttentionShape& shape);

/// `softmax(scale * q k' + mask) v` on the context's threads. `mask.values` may be null. A query whose scores are
/// all minus infinity gives zeros, as in PyTorch. No size is zero. With `counts`, each sequence of the batch has only
/// that many queries and keys, and its other results are zeros.
void attention(const AttentionShape& shape, Heads<const float> q, Heads<const float> k, Heads<const float> v,
               Heads<const float> mask, Heads<float> out, float* scratch, const int64_t* counts = nullptr);

}  // namespace rush::kernels
