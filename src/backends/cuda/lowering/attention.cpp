// Attention that never stores its scores. A block takes 32 queries through the keys 64 at a time, and keeps a running
// maximum and sum for each, as FlashAttention does.
#include "backends/cuda/lowering/lowering.h"
#include "base/integers.h"
#include "core/format.h"
#include "core/layout.h"

namespace rush::cuda {
namespace {

constexpr int64_t kQueriesInBlock = 32;
constexpr int64_t kTileWidth = 64;

// The threads form a square of 16 by 16. Each has 2 queries, and 4 keys or 4 columns of each tile of the result.
constexpr std::string_view kAttention = R"(
  // Rows of 68 floats put those that are read together in different banks.
  __shared__ Quad<float> few[32][17], many[64][17], weights[32][17], peaks[32][4];
  const int across = threadIdx.x % 16, down = threadIdx.x / 16, first_query = tile * 32;
  const auto* const keys_of_head = k + head / group * k_head;
  const auto* const values_of_head = v + head / group * v_head;

  // Loads up to 64 columns of some rows, and zeros past the edges.
  const auto fill = [&](auto* to, int height, auto* from, int rows, int columns, int row_step, int column_step) {
    for (int row = down; row < height; row += 16) {
      const int count = row < rows ? smaller(columns - 4 * across, 4) : 0;
      Quad<float> wide = {};
      if (count > 0) {
        const auto narrow = load(from + row * row_step + 4 * across * column_step, column_step, count);
#pragma unroll
        for (int i = 0; i < 4; ++i) wide.of[i] = i < count ? float(narrow.of[i]) : 0;
      }
      to[row][across] = wide;
    }
  };

  float peak[2] = {-infinity(), -infinity()}, total[2] = {}, sums[kValueTiles][2][4] = {};
  const int end = is_causal ? smaller(keys, first_query + 32) : keys;
  for (int first_key = 0; first_key < end; first_key += 64) {
    float scores[2][4] = {};
    for (int d = 0; d < depth; d += 64) {
      __syncthreads();
      if (first_key == 0 || depth > 64) fill(few, 32, q + first_query * q_row + d * q_column, queries - first_query, depth - d, q_row, q_column);
      fill(many, 64, keys_of_head + first_key * k_row + d * k_column, keys - first_key, depth - d, k_row, k_column);
      __syncthreads();
#pragma unroll 4
      for (int c = 0; c < smaller((depth - d + 3) / 4, 16); ++c) {
        const Quad<float> left[2] = {few[down][c], few[down + 16][c]};
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          const Quad<float> right = many[across + 16 * j][c];
#pragma unroll
          for (int n = 0; n < 8; ++n) scores[n % 2][j] += left[n % 2].of[n / 2] * right.of[n / 2];
        }
      }
    }

#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int query = first_query + down + 16 * i;
      float own_peak = -infinity();
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const int key = first_key + across + 16 * j;
        const bool is_seen = query < queries && key < keys && (!is_causal || key <= query);
        const float bias = has_mask && is_seen ? float(mask[query * mask_row + key * mask_column]) : 0;
        scores[i][j] = is_seen ? scores[i][j] * scale + bias : -infinity();
        own_peak = larger(own_peak, scores[i][j]);
      }
      peaks[down + 16 * i][across / 4].of[across % 4] = own_peak;
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      float next = peak[i];
#pragma unroll
      for (int n = 0; n < 16; ++n) next = larger(next, peaks[down + 16 * i][n / 4].of[n % 4]);
      const float shift = next == -infinity() ? 0 : next, kept = exp(peak[i] - shift);
      peak[i] = next;
      total[i] *= kept;
#pragma unroll
      for (int n = 0; n < 4 * kValueTiles; ++n) sums[n / 4][i][n % 4] *= kept;
#pragma unroll
      for (int j = 0; j < 4; ++j) weights[down + 16 * i][across / 4 + 4 * j].of[across % 4] = exp(scores[i][j] - shift);
    }

#pragma unroll
    for (int t = 0; t < kValueTiles; ++t) {
      if (t > 0) __syncthreads();
      fill(many, 64, values_of_head + first_key * v_row + 64 * t * v_column, keys - first_key, value_depth - 64 * t, v_row, v_column);
      __syncthreads();
#pragma unroll 4
      for (int c = 0; c < smaller((keys - first_key + 3) / 4, 16); ++c) {
        const Quad<float> left[2] = {weights[down][c], weights[down + 16][c]};
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          const Quad<float> right = many[4 * c + j][across];
#pragma unroll
          for (int n = 0; n < 8; ++n) sums[t][n % 2][n / 2] += left[n % 2].of[j] * right.of[n / 2];
          if (t == 0) total[0] += left[0].of[j], total[1] += left[1].of[j];
        }
      }
    }
  }

  // A query that may see no key gives zeros.
#pragma unroll
  for (int n = 0; n < 2 * kValueTiles; ++n) {
    const int i = n % 2, query = first_query + down + 16 * i, column = 64 * (n / 2) + 4 * across;
    if (query >= queries || column >= value_depth) continue;
    Quad<Y> results;
#pragma unroll
    for (int j = 0; j < 4; ++j) results.of[j] = total[i] == 0 ? 0 : sums[n / 2][i][j] / total[i];
    store(y + query * y_row + column * y_column, y_column, smaller(value_depth - column, 4), results);
  })";

void lower_attention(Program& program, const Instruction& call) {
  const Tensor& q = call["query"].tensor();
  const Tensor& k = call["key"].tensor();
  const Tensor& v = call["value"].tensor();
  const Tensor& y = call.results[0];
  const Tensor mask = tensor_in(call["mask"]);
  const Dims mask_strides =
      mask.defined() ? broadcast_strides(mask.type(), q.sizes().with(3, k.size(2))) : Dims{0, 0, 0, 0};
  program.count_flops(2.0 * q.sizes().with(3, k.size(2)).product() * (q.size(3) + v.size(3)));

  Kernel kernel("attention", {q.size(0), q.size(1), ceil_div(q.size(2), kQueriesInBlock)});
  kernel.in_blocks().coordinate("tile", 2).coordinate("head", 1);
  const auto add = [&](std::string_view name, const Tensor& x, const Dims& strides, bool is_shared_by_heads) {
    kernel.array(name, x, {strides[0], is_shared_by_heads ? 0 : strides[1], 0})
        .integer(fmt::format("{}_head", name), strides[1])
        .integer(fmt::format("{}_row", name), strides[2])
        .integer(fmt::format("{}_column", name), strides[3]);
  };
  add("q", q, q.strides(), false);
  add("k", k, k.strides(), true);
  add("v", v, v.strides(), true);
  add("y", y, y.strides(), false);
  add("mask", mask, mask_strides, false);
  kernel.integer("queries", q.size(2))
      .integer("keys", k.size(2))
      .integer("depth", q.size(3))
      .integer("value_depth", v.size(3))
      .integer("group", q.size(1) / k.size(1))
      .integer("is_causal", call["causal"].to_bool() ? 1 : 0)
      .number("scale", call["scale"], DType::Float32)
      .constant("kValueTiles", static_cast<int>(ceil_div(v.size(3), kTileWidth)))
      .type("Y", y.dtype());
  program.launch(kernel.code(kAttention));
}

// Each tile of the result takes 8 registers of a thread.
constexpr Lowering kAttentions[] = {{"attention", lower_attention, [](const Instruction& call) {
                                       return call["value"].tensor().size(3) <= 16 * kTileWidth;
                                     }}};

}  // namespace

std::span<const Lowering> attention_lowerings() { return kAttentions; }

}  // namespace rush::cuda
