// A task packs one head's keys and values, and then takes its queries a block at a time. Only that block's scores
// exist at once, so the working memory grows with the length of the sequence and not with its square.
// For a few queries, as in decoding, a task takes all those that share a head of keys and values, and packs nothing.

#include "kernels/attention.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/integers.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "kernels/product.h"
#include "kernels/rows.h"
#include "kernels/targets.h"
#include "kernels/unpacked.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention.cpp"
#include <hwy/foreach_target.h>

#include "kernels/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

/// Scales and masks a query's scores, in place, and returns the largest.
float score_keys(float* scores, const float* mask, int64_t count, float scale) {
  return largest(count, [&](int64_t i, auto lanes) {
    Vector score = lanes.load(scores + i) * splat(scale);
    if (mask != nullptr) score = score + lanes.load(mask + i);
    lanes.store(score, scores + i);
    return score;
  });
}

/// Turns those scores into weights, in place, and returns the factor that makes them sum to one.
float weigh_keys(float* scores, int64_t count, float peak) {
  // With every key masked, the weights come out as zeros.
  const Vector shift = splat(peak == -kInfinity ? 0 : peak);
  const float total = sum(count, [&](int64_t i, auto lanes) {
    const Vector weight = exp_of_negative(lanes.load(scores + i) - shift);
    lanes.store(weight, scores + i);
    return weight;
  });
  return total == 0 ? 0 : 1 / total;
}

/// How many keys of a query have to be scored, if at least `least` are. The mask gives the others no weight.
int64_t keys_in_sight(const float* mask, int64_t count, int64_t least) {
  // A score that is lowered by the first of these is lost beside one that is lowered by less than the second.
  constexpr float kHidden = -1e30f;
  constexpr float kVisible = -1e20f;
  int64_t end = count;
  while (end - kLanes >= least && hn::AllTrue(Floats(), load(mask + end - kLanes) <= splat(kHidden))) end -= kLanes;
  if (end == count) return end;
  return largest(end, [&](int64_t i, auto lanes) { return lanes.load(mask + i); }) > kVisible ? end : count;
}

void scale_row(const float* from, float* to, int64_t count, float factor) {
  for_each_vector(count, [&](int64_t i, auto lanes) { lanes.store(lanes.load(from + i) * splat(factor), to + i); });
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(score_keys);
HWY_EXPORT(weigh_keys);
HWY_EXPORT(keys_in_sight);
HWY_EXPORT(scale_row);

namespace {

constexpr int64_t kBlockQueries = 8 * kTileRows;
constexpr int64_t kAlignedFloats = kAlignment / sizeof(float);

// In multiply-adds. Less than this isn't worth waking a second thread for.
constexpr int64_t kLeastParallelWork = 1 << 17;

/// One thread's working memory, in floats. The packed keys come first.
struct Workspace {
  explicit Workspace(const AttentionShape& shape)
      : values(round_up(packed_matrix_size(shape.depth, shape.keys), kAlignedFloats)),
        scores(values + round_up(packed_matrix_size(shape.keys, shape.value_depth), kAlignedFloats)),
        score_stride(round_up(shape.keys, kAlignedFloats)),
        size(scores + std::min(shape.queries, kBlockQueries) * score_stride) {}

  int64_t values;
  int64_t scores;
  int64_t score_stride;
  int64_t size;
};

template <typename T>
Heads<T> select(Heads<T> heads, int64_t batch, int64_t head) {
  if (heads.values != nullptr) heads.values += batch * heads.batch_stride + head * heads.head_stride;
  return heads;
}

/// One head, with its keys and values packed into `memory`.
struct Head {
  const AttentionShape& shape;
  const Workspace& workspace;
  float* memory;
  Heads<const float> q;
  Heads<const float> mask;
  Heads<float> out;
  std::optional<bool> is_finite;  // Of the keys and values, once it has been asked.

  /// The keys after the last that some query of the block sees are left out, unless one of them would spread a NaN.
  int64_t keys_to_score(Range queries) {
    const int64_t width = panel_layout().width;
    int64_t end = shape.causal ? queries.end : mask.values == nullptr ? shape.keys : 1;
    const int64_t first = mask.row_stride == 0 ? queries.end - 1 : queries.begin;
    for (int64_t i = queries.end - 1; i >= first && !shape.causal && end < shape.keys; --i)
      end = HWY_DYNAMIC_DISPATCH(keys_in_sight)(mask.values + i * mask.row_stride, shape.keys, end);
    end = std::min(round_up(end, width), shape.keys);
    if (end == shape.keys || shape.causal) return end;
    if (!is_finite) {
      const double keys = sum_row(memory, packed_matrix_size(shape.depth, shape.keys));
      is_finite =
          std::isfinite(keys + sum_row(memory + workspace.values, packed_matrix_size(shape.keys, shape.value_depth)));
    }
    return *is_finite ? end : shape.keys;
  }

  void attend(Range queries) {
    const int64_t count = queries.size();
    const int64_t stride = workspace.score_stride;
    float* scores = memory + workspace.scores;
    float* result = out.values + queries.begin * out.row_stride;

    const int64_t seen = keys_to_score(queries);
    multiply({.shape = {count, shape.keys, shape.depth},
              .a = {q.values + queries.begin * q.row_stride, q.row_stride},
              .packed_b = memory,
              .c = scores,
              .c_stride = stride,
              .c_is_cached = true},
             {0, count}, {0, seen});

    // In two loops, a query's work needn't wait for the reduction that ends the last.
    const auto visible = [&](int64_t i) { return shape.causal ? std::min(queries.begin + i + 1, shape.keys) : seen; };
    float peaks[kBlockQueries];
    for (int64_t i = 0; i < count; ++i) {
      const float* bias = mask.values != nullptr ? mask.values + (queries.begin + i) * mask.row_stride : nullptr;
      peaks[i] = HWY_DYNAMIC_DISPATCH(score_keys)(scores + i * stride, bias, visible(i), shape.scale);
    }
    float factors[kBlockQueries];
    for (int64_t i = 0; i < count; ++i) {
      factors[i] = HWY_DYNAMIC_DISPATCH(weigh_keys)(scores + i * stride, visible(i), peaks[i]);
      std::fill(scores + i * stride + visible(i), scores + i * stride + seen, 0.0f);
    }

    multiply({.shape = {count, shape.value_depth, shape.keys},
              .a = {scores, stride},
              .packed_b = memory + workspace.values,
              .c = result,
              .c_stride = out.row_stride,
              .depth_limit = seen});
    for (int64_t i = 0; i < count; ++i) {
      float* row = result + i * out.row_stride;
      HWY_DYNAMIC_DISPATCH(scale_row)(row, row, shape.value_depth, factors[i]);
    }
  }
};

bool has_few_queries(const AttentionShape& shape) { return shape.queries <= kMostUnpackedRows; }

/// The queries that a task of `attend_unpacked` takes together, and its working memory in floats. The scores come
/// first.
struct Group {
  explicit Group(const AttentionShape& shape)
      : rows(std::min(shape.heads / shape.key_heads * shape.queries, kBlockQueries)),
        score_stride(round_up(shape.keys, kAlignedFloats)),
        queries(rows * score_stride),
        results(queries + round_up(rows * shape.depth, kAlignedFloats)),
        size(results + round_up(rows * shape.value_depth, kAlignedFloats)) {}

  int64_t rows;
  int64_t score_stride;
  int64_t queries;
  int64_t results;
  int64_t size;
};

void attend_unpacked(const AttentionShape& shape, Heads<const float> q, Heads<const float> k, Heads<const float> v,
                     Heads<const float> mask, Heads<float> out, float* scratch, const int64_t* counts) {
  const Group group(shape);
  const int64_t sharers = shape.heads / shape.key_heads;
  const int64_t key_heads = shape.batch * shape.key_heads;
  const int64_t work = shape.batch * shape.heads * shape.queries * shape.keys * (shape.depth + shape.value_depth);
  const int64_t threads = work < kLeastParallelWork ? 1 : thread_count();
  const int64_t all_rows = sharers * shape.queries;
  const int64_t pieces = std::max(ceil_div(all_rows, group.rows), std::min(ceil_div(threads, key_heads), all_rows));

  const auto run = [&](int64_t task, int worker) {
    const int64_t batch = task / pieces / shape.key_heads;
    const int64_t key_index = task / pieces % shape.key_heads;
    const Range rows = share(all_rows, 1, pieces, task % pieces);
    const auto query_of = [&](int64_t i) { return (rows.begin + i) % shape.queries; };
    const auto row_of = [&](const auto& heads, int64_t i) {
      const int64_t head = key_index * sharers + (rows.begin + i) / shape.queries;
      return select(heads, batch, head).values + query_of(i) * heads.row_stride;
    };
    const int64_t queries = counts != nullptr ? counts[batch] : shape.queries;
    const int64_t keys = counts != nullptr ? counts[batch] : shape.keys;
    const int64_t seen = shape.causal ? std::min(queries, keys) : keys;
    float* scores = scratch + worker * group.size;
    float* results = scores + group.results;
    float factors[kBlockQueries];
    if (seen > 0) {
      float* gathered = scores + group.queries;
      for (int64_t i = 0; i < rows.size(); ++i) std::copy_n(row_of(q, i), shape.depth, gathered + i * shape.depth);
      multiply_unpacked({rows.size(), seen, shape.depth}, gathered, shape.depth,
                        {select(k, batch, key_index).values, k.column_stride, k.row_stride}, scores,
                        group.score_stride);
      for (int64_t i = 0; i < rows.size(); ++i) {
        float* row = scores + i * group.score_stride;
        const float* bias = mask.values != nullptr ? row_of(mask, i) : nullptr;
        const int64_t visible = shape.causal ? std::min(query_of(i) + 1, seen) : seen;
        const float peak = HWY_DYNAMIC_DISPATCH(score_keys)(row, bias, visible, shape.scale);
        factors[i] = HWY_DYNAMIC_DISPATCH(weigh_keys)(row, visible, peak);
        std::fill(row + visible, row + seen, 0.0f);
      }
      multiply_unpacked({rows.size(), shape.value_depth, seen}, scores, group.score_stride,
                        {select(v, batch, key_index).values, v.row_stride, v.column_stride}, results,
                        shape.value_depth);
    }
    for (int64_t i = 0; i < rows.size(); ++i) {
      if (seen > 0 && query_of(i) < queries) {
        HWY_DYNAMIC_DISPATCH(scale_row)(results + i * shape.value_depth, row_of(out, i), shape.value_depth, factors[i]);
      } else {
        std::fill_n(row_of(out, i), shape.value_depth, 0.0f);
      }
    }
  };
  if (threads > 1) return parallel_tasks(key_heads * pieces, run);
  for (int64_t task = 0; task < key_heads * pieces; ++task) run(task, 0);
}

}  // namespace

int64_t attention_scratch_size(const AttentionShape& shape) {
  return thread_count() * (has_few_queries(shape) ? Group(shape).size : Workspace(shape).size);
}

void attention(const AttentionShape& shape, Heads<const float> q, Heads<const float> k, Heads<const float> v,
               Heads<const float> mask, Heads<float> out, float* scratch, const int64_t* counts) {
  if (has_few_queries(shape)) return attend_unpacked(shape, q, k, v, mask, out, scratch, counts);
  const Workspace workspace(shape);
  const int64_t heads = shape.batch * shape.heads;
  const int64_t blocks = ceil_div(shape.queries, kBlockQueries);
  const int64_t work =
      heads * std::max<int64_t>(shape.queries, kTileRows) * shape.keys * (shape.depth + shape.value_depth);
  const int64_t threads = work < kLeastParallelWork ? 1 : thread_count();
  // A head is shared only when there are too few to go round, since each of its tasks packs it again.
  const int64_t tasks_per_head = threads == 1 ? 1 : std::min(ceil_div(2 * threads, heads), blocks);

  const auto run = [&](int64_t task, int worker) {
    const int64_t batch = task / tasks_per_head / shape.heads;
    const int64_t index = task / tasks_per_head % shape.heads;
    const int64_t key_index = index / (shape.heads / shape.key_heads);
    float* memory = scratch + worker * workspace.size;
    AttentionShape own = shape;
    if (counts != nullptr) own.queries = own.keys = counts[batch];
    pack_panels({select(k, batch, key_index).values, k.column_stride, k.row_stride}, own.depth, own.keys, memory);
    pack_panels({select(v, batch, key_index).values, v.row_stride, v.column_stride}, own.keys, own.value_depth,
                memory + workspace.values);
    Head head{own, workspace, memory, select(q, batch, index), select(mask, batch, index), select(out, batch, index)};
    // Dealt out in turn, because later blocks of causal attention cost more.
    const int64_t own_blocks = ceil_div(own.queries, kBlockQueries);
    for (int64_t block = task % tasks_per_head; block < own_blocks; block += tasks_per_head) {
      head.attend(share(own.queries, kTileRows, own_blocks, block));
    }
    for (int64_t row = own.queries; row < shape.queries && task % tasks_per_head == 0; ++row)
      std::fill_n(head.out.values + row * out.row_stride, shape.value_depth, 0.0f);
  };
  if (threads > 1) return parallel_tasks(heads * tasks_per_head, run);
  for (int64_t task = 0; task < heads; ++task) run(task, 0);
}

}  // namespace rush::kernels
#endif
