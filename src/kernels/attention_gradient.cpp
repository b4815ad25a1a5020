#include "kernels/attention_gradient.h"

#include <algorithm>

#include "base/integers.h"
#include "base/parallel.h"
#include "base/watchdog.h"
#include "kernels/product.h"
#include "kernels/targets.h"
#include "kernels/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention_gradient.cpp"
#include <hwy/foreach_target.h>

#include "kernels/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

/// Turns one query's scores into its weights, and the gradient of those into that of the scores. It sees `count` keys.
void differentiate_softmax(float* weights, float* g, const float* mask, float scale, int64_t count) {
  const Vector factor = splat(scale);
  for_each_vector(count, [&](int64_t i, auto lanes) {
    lanes.store(hn::MulAdd(lanes.load(weights + i), factor, mask != nullptr ? lanes.load(mask + i) : zeros()),
                weights + i);
  });
  const float peak = largest(count, [&](int64_t i, auto lanes) { return lanes.load(weights + i); });
  const double total = sum(count, [&, shift = splat(peak == -kInfinity ? 0 : peak)](int64_t i, auto lanes) {
    const Vector weight = exp(lanes.load(weights + i) - shift);
    lanes.store(weight, weights + i);
    return weight;
  });
  const double share = total == 0 ? 0 : 1 / total;
  const Vector mean =
      splat(share * sum(count, [&](int64_t i, auto lanes) { return lanes.load(weights + i) * lanes.load(g + i); }));
  for_each_vector(count, [&, shares = splat(share)](int64_t i, auto lanes) {
    const Vector weight = lanes.load(weights + i) * shares;
    lanes.store(weight, weights + i);
    lanes.store(weight * (lanes.load(g + i) - mean) * factor, g + i);
  });
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(differentiate_softmax);

namespace {

constexpr int64_t kLineFloats = 16;
// The queries of a band are the depth of the products that give the gradients of the keys and the values.
constexpr int64_t kBand = 16 * kTileRows;
constexpr int64_t kBandStride = kBand + kLineFloats;

/// Where one thread's arrays start.
struct Workspace {
  explicit Workspace(const AttentionShape& shape) : row_stride((ceil_div(shape.keys, kLineFloats) | 1) * kLineFloats) {
    const auto take = [&](int64_t floats) {
      return (size += round_up(floats, kLineFloats)) - round_up(floats, kLineFloats);
    };
    key_columns = take(packed_matrix_size(shape.depth, shape.keys));
    key_rows = take(packed_matrix_size(shape.keys, shape.depth));
    value_columns = take(packed_matrix_size(shape.value_depth, shape.keys));
    weights = take(kBand * row_stride);
    of_scores = take(kBand * row_stride);
    transposed = take(shape.keys * kBandStride);
    band = take(packed_matrix_size(kBand, std::max(shape.depth, shape.value_depth)));
  }

  int64_t row_stride;
  int64_t size = 0;
  int64_t key_columns, key_rows, value_columns, weights, of_scores, transposed, band;
};

template <typename T>
T* row_of(const Heads<T>& x, int64_t batch, int64_t head, int64_t row = 0) {
  return x.values + batch * x.batch_stride + head * x.head_stride + row * x.row_stride;
}

}  // namespace

int64_t attention_gradient_scratch_size(const AttentionShape& shape) { return Workspace(shape).size * thread_count(); }

void attention_gradient(const AttentionShape& shape, const AttentionArrays<const float>& x, Heads<const float> mask,
                        Heads<const float> g, const AttentionArrays<float>& y, float* scratch) {
  const Workspace at(shape);
  const int64_t group = shape.heads / shape.key_heads;
  const int64_t bands = ceil_div(shape.queries, kBand);
  parallel_tasks(shape.batch * shape.key_heads, [&](int64_t task, int worker) {
    const int64_t n = task / shape.key_heads;
    const int64_t key_head = task % shape.key_heads;
    float* const own = scratch + worker * at.size;
    float* const weights = own + at.weights;
    float* const of_scores = own + at.of_scores;
    pack_panels({row_of(x.k, n, key_head), 1, x.k.row_stride}, shape.depth, shape.keys, own + at.key_columns);
    pack_panels({row_of(x.k, n, key_head), x.k.row_stride}, shape.keys, shape.depth, own + at.key_rows);
    pack_panels({row_of(x.v, n, key_head), 1, x.v.row_stride}, shape.value_depth, shape.keys, own + at.value_columns);

    for (int64_t step = 0; step < group * bands; ++step) {
      checkpoint(kBand * shape.keys);
      const int64_t head = key_head * group + step / bands;
      const Range band = share(shape.queries, kTileRows, bands, step % bands);
      const Patches queries{row_of(x.q, n, head, band.begin), x.q.row_stride};
      const Patches given{row_of(g, n, head, band.begin), g.row_stride};
      multiply({{band.size(), shape.keys, shape.depth}, queries, own + at.key_columns, weights, at.row_stride});
      multiply({{band.size(), shape.keys, shape.value_depth}, given, own + at.value_columns, of_scores, at.row_stride});
      for (int64_t i = 0; i < band.size(); ++i) {
        const int64_t seen = shape.causal ? std::min(band.begin + i + 1, shape.keys) : shape.keys;
        const int64_t row = i * at.row_stride;
        HWY_DYNAMIC_DISPATCH(differentiate_softmax)(
            weights + row, of_scores + row, mask.values != nullptr ? row_of(mask, n, head, band.begin + i) : nullptr,
            shape.scale, seen);
        for (float* rows : {weights, of_scores}) std::fill(rows + row + seen, rows + row + shape.keys, 0.0f);
      }
      multiply({{band.size(), shape.depth, shape.keys},
                {of_scores, at.row_stride},
                own + at.key_rows,
                row_of(y.q, n, head, band.begin),
                y.q.row_stride});

      const auto add_transposed_product = [&](const float* left, const Patches& right, int64_t depth, Heads<float> to) {
        float* const sums = row_of(to, n, key_head);
        transpose(left, at.row_stride, own + at.transposed, kBandStride, band.size(), shape.keys);
        pack_panels({right.values, right.pixel_stride}, band.size(), depth, own + at.band);
        multiply({{shape.keys, depth, band.size()},
                  {own + at.transposed, kBandStride},
                  own + at.band,
                  sums,
                  to.row_stride,
                  {.residual = step > 0 ? sums : nullptr}});
      };
      add_transposed_product(of_scores, queries, shape.depth, y.k);
      add_transposed_product(weights, given, shape.value_depth, y.v);
    }
  });
}

}  // namespace rush::kernels
#endif
