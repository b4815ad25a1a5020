#include "kernels/attention.h"

#include "kernels/harness.h"

namespace rush::kernels {
namespace {

/// `[batch, row, head, column]`, as the heads lie in a projection's output.
template <typename T>
Heads<T> interleaved(T* values, int64_t heads, int64_t rows, int64_t columns) {
  return {values, rows * heads * columns, columns, heads * columns};
}

const float* row_of(const Heads<const float>& heads, int64_t batch, int64_t head, int64_t row) {
  return heads.values + batch * heads.batch_stride + head * heads.head_stride + row * heads.row_stride;
}

std::vector<double> attend(const AttentionShape& shape, const Heads<const float>& q, const Heads<const float>& k,
                           const Heads<const float>& v, const Heads<const float>& mask) {
  std::vector<double> out;
  for (int64_t index = 0; index < shape.batch * shape.queries * shape.heads; ++index) {
    const int64_t batch = index / shape.heads / shape.queries;
    const int64_t query = index / shape.heads % shape.queries;
    const int64_t head = index % shape.heads;
    const int64_t key_head = head / (shape.heads / shape.key_heads);
    const float* asked = row_of(q, batch, head, query);
    std::vector<double> sums(shape.value_depth);
    double total = 0;
    for (int64_t key = 0; key < shape.keys && !(shape.causal && key > query); ++key) {
      const float* offered = row_of(k, batch, key_head, key);
      const float* value = row_of(v, batch, key_head, key);
      double score = 0;
      for (int64_t i = 0; i < shape.depth; ++i) score += double{asked[i]} * offered[i] * shape.scale;
      const double weight = std::exp(mask.values != nullptr ? score + row_of(mask, batch, head, query)[key] : score);
      for (int64_t i = 0; i < shape.value_depth; ++i) sums[i] += weight * value[i];
      total += weight;
    }
    for (const double sum : sums) out.push_back(total == 0 ? 0 : sum / total);
  }
  return out;
}

void expect_right(const AttentionShape& shape, const Heads<const float>& mask = {}) {
  SCOPED_TRACE(testing::Message() << shape.queries << " queries, " << shape.keys << " keys");
  const Array queries(random_values(shape.batch * shape.heads * shape.queries * shape.depth));
  const Array keys(random_values(shape.batch * shape.key_heads * shape.keys * shape.depth));
  const Array values(random_values(shape.batch * shape.key_heads * shape.keys * shape.value_depth));
  const auto q = interleaved<const float>(queries.data(), shape.heads, shape.queries, shape.depth);
  const auto k = interleaved<const float>(keys.data(), shape.key_heads, shape.keys, shape.depth);
  const auto v = interleaved<const float>(values.data(), shape.key_heads, shape.keys, shape.value_depth);
  const std::vector<double> expected = attend(shape, q, k, v, mask);
  on_every_target([&] {
    const Array out(std::ssize(expected));
    const Array scratch = Array::aligned(attention_scratch_size(shape));
    attention(shape, q, k, v, mask, interleaved(out.data(), shape.heads, shape.queries, shape.value_depth),
              scratch.data());
    EXPECT_TRUE(close_to(out, expected, 3e-6));
  });
}

TEST(Attention, PlainAndCausal) {
  for (const bool causal : {false, true}) {
    expect_right({1, 1, 1, 1, 1, 1, 1, 1.0f, causal});
    expect_right({2, 6, 2, 13, 19, 9, 21, 0.7f, causal});
    expect_right({1, 2, 2, 101, 67, 16, 8, -0.5f, causal});
    expect_right({1, 4, 1, 1, 150, 32, 32, 0.3f, causal});
    expect_right({2, 22, 2, 5, 3, 17, 9, 0.4f, causal});
    expect_right({1, 6, 2, 2, 333, 40, 24, 0.2f, causal});
    expect_right({1, 1, 1, 590, 601, 3, 5, 2.0f, causal});
  }
}

TEST(Attention, PaddingMaskSharedByHeadsAndQueries) {
  const Array mask(random_values(2 * 37));
  std::fill(&mask[30], &mask[37], std::numeric_limits<float>::lowest());
  std::fill(&mask[50], mask.end(), -kInfinity);
  expect_right({2, 3, 3, 37, 37, 8, 8, 0.35f, false}, {mask.data(), 37, 0, 0});
}

TEST(Attention, AFullyMaskedQueryGivesZerosAndNaNStaysInItsRow) {
  const Array mask(random_values(5 * 11));
  std::fill(&mask[11], &mask[33], -kInfinity);
  mask[25] = mask[40] = kNaN;
  expect_right({1, 2, 2, 5, 11, 4, 6, 0.5f, false}, {mask.data(), 0, 0, 11});

  const Array for_many_queries(random_values(9 * 11));
  std::ranges::copy(mask, for_many_queries.begin());
  expect_right({1, 2, 2, 9, 11, 4, 6, 0.5f, false}, {for_many_queries.data(), 0, 0, 11});
}

TEST(Attention, WorkingMemoryIsLinearInTheLength) {
  const auto size = [](int64_t length) { return attention_scratch_size({1, 8, 8, length, length, 64, 64, 1, false}); };
  EXPECT_LE(size(8192), 8 * size(1024));
}

}  // namespace
}  // namespace rush::kernels
