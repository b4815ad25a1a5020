#include "kernels/attention.h"

#include <array>
#include <cmath>
#include <limits>

#include "base/integers.h"
#include "base/parallel.h"
#include "core/copy.h"
#include "kernels/attention_gradient.h"
#include "kernels/unpacked.h"
#include "ops/aten/nn/backward_kernels.h"
#include "ops/aten/tensor/growing.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/taping.h"

namespace rush::ops {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

/// A `[batch, head, row, column]` operand.
struct HeadsOperand {
  Operand operand;
  Dims strides = {0, 0, 0, 1};

  template <typename T>
  kernels::Heads<T> in(const Memory& m) const {
    return {m.get<T>(operand), strides[0], strides[1], strides[2], strides[3]};
  }

  /// The part that starts at one head of one sequence.
  template <typename T>
  kernels::Heads<T> from(const Memory& m, int64_t sequence, int64_t head) const {
    kernels::Heads<T> part = in<T>(m);
    if (part.values != nullptr) part.values += sequence * strides[0] + head * strides[1];
    return part;
  }
};

/// `x` broadcast to `sizes`. It is copied only if its columns aren't consecutive floats.
HeadsOperand heads_input(Step& step, const Tensor& x, const Dims& sizes) {
  if (!x.defined()) return {};
  const bool usable = x.dtype() == DType::Float32 && broadcast_strides(x.type(), sizes).back() == 1;
  const Dims widened = broadcast_sizes(x.sizes(), {sizes.back()});
  const TensorType layout = usable ? x.type() : TensorType::contiguous(DType::Float32, widened);
  return {step.input(x, layout), broadcast_strides(layout, sizes).with(3, 1)};
}

/// Keys or values. They are read where they lie if either their rows or their columns are consecutive floats.
HeadsOperand cache_input(Step& step, const Tensor& x) {
  if (x.dtype() != DType::Float32 || (x.stride(2) != 1 && x.stride(3) != 1)) return heads_input(step, x, x.sizes());
  return {step.input(x, x.type()), x.strides()};
}

/// The next result. As in PyTorch, its heads lie like those of `x`, which makes joining them afterwards a view.
HeadsOperand heads_output(Step& step, const Tensor& x, const Dims& sizes) {
  const Dims strides = dense_strides(sizes, x.stride(1) < x.stride(2) ? Dims{0, 2, 1, 3} : Dims{0, 1, 2, 3});
  return {step.output({x.dtype(), sizes, strides}, {DType::Float32, sizes, strides}), strides};
}

bool suits_kernel(const Tensor& q, const Tensor& k, const Tensor& v, bool grouped) {
  if (compute_dtype(q.dtype()) != DType::Float32 || q.dim() != 4 || k.dim() != 4 || v.dim() != 4) return false;
  if (q.numel() == 0 || k.numel() == 0 || v.numel() == 0 || k.sizes().slice(0, 3) != v.sizes().slice(0, 3))
    return false;
  return k.size(0) == q.size(0) && (grouped ? q.size(1) % k.size(1) == 0 : q.size(1) == k.size(1));
}

/// Keys or values that are converted to float32 a head at a time.
class NarrowHeads {
 public:
  NarrowHeads(Step& step, const Tensor& x)
      : operand_(step.input(x, x.type())),
        type_(x.type()),
        copy_(TensorType::contiguous(DType::Float32, x.sizes().slice(2)),
              {x.dtype(), x.sizes().slice(2), x.strides().slice(2)}) {}

  /// The floats that one head takes.
  int64_t size() const { return type_.sizes[2] * type_.sizes[3]; }

  kernels::Heads<const float> convert(const Memory& m, int64_t sequence, int64_t head, float* to) const {
    const int64_t start = sequence * type_.strides[0] + head * type_.strides[1];
    copy_.copy_first(size(), to, m.get<std::byte>(operand_) + start * size_of(type_.dtype));
    return {to, 0, 0, type_.sizes[3]};
  }

 private:
  Operand operand_;
  TensorType type_;
  StridedCopy copy_;
};

/// A decoder reads each key only once a step, so a float32 copy of all of a 16-bit cache would take longer than the
/// attention. One head's copy stays in the processor's cache.
void attend_head_by_head(Step& step, const kernels::AttentionShape& shape, const HeadsOperand& queries,
                         const NarrowHeads& keys, const NarrowHeads& values, const HeadsOperand& bias,
                         const HeadsOperand& out) {
  constexpr int64_t kAlignedFloats = 16;
  constexpr int64_t kLeastSharedWork = 1 << 16;  // In multiply-adds.
  kernels::AttentionShape group = shape;
  group.batch = group.key_heads = 1;
  group.heads = shape.heads / shape.key_heads;
  const int64_t values_at = round_up(keys.size(), kAlignedFloats);
  const int64_t rest_at = values_at + round_up(values.size(), kAlignedFloats);
  const int64_t size = rest_at + round_up(kernels::attention_scratch_size(group), kAlignedFloats);
  const Operand scratch = step.scratch(checked_mul(size, sizeof(float) * thread_count()));
  const bool is_shared = step.flops >= 2 * kLeastSharedWork;
  step.run([=](const Memory& m) {
    const auto run = [&](int64_t task, int worker) {
      const int64_t sequence = task / shape.key_heads;
      const int64_t key_head = task % shape.key_heads;
      const int64_t head = key_head * group.heads;
      float* memory = m.get<float>(scratch) + worker * size;
      kernels::attention(
          group, queries.from<const float>(m, sequence, head), keys.convert(m, sequence, key_head, memory),
          values.convert(m, sequence, key_head, memory + values_at), bias.from<const float>(m, sequence, head),
          out.from<float>(m, sequence, head), memory + rest_at);
    };
    if (is_shared) return parallel_tasks(shape.batch * shape.key_heads, run);
    for (int64_t task = 0; task < shape.batch * shape.key_heads; ++task) run(task, 0);
  });
}

/// `counts` may give the number of tokens in each sequence, after which comes padding.
void prepare_attention(Step& step, const Tensor& counts, const Tensor& q, const Tensor& k, const Tensor& v,
                       const Tensor& mask, bool causal, double scale) {
  check(suits_kernel(q, k, v, true) && q.size(3) == k.size(3), "the query {}, the key {} and the value {} don't fit",
        q.type(), k.type(), v.type());
  const int64_t key_heads = k.stride(1) == 0 && v.stride(1) == 0 ? 1 : k.size(1);
  const kernels::AttentionShape shape{
      q.size(0), q.size(1), key_heads, q.size(2), k.size(2), q.size(3), v.size(3), static_cast<float>(scale), causal};
  const HeadsOperand queries = heads_input(step, q, q.sizes());
  const HeadsOperand bias = heads_input(step, mask, {shape.batch, shape.heads, shape.queries, shape.keys});
  const HeadsOperand out = heads_output(step, q, q.sizes().with(3, shape.value_depth));
  if (!step.needs_kernel()) return;
  if (!counts.defined()) {
    step.flops = 2.0 * shape.batch * shape.heads * shape.queries * shape.keys * (shape.depth + shape.value_depth);
    if (is_half(k.dtype()) && is_half(v.dtype()) && shape.queries <= kernels::kMostUnpackedRows)
      return attend_head_by_head(step, shape, queries, {step, k}, {step, v}, bias, out);
  }

  const HeadsOperand keys = cache_input(step, k);
  const HeadsOperand values = cache_input(step, v);
  const Operand scratch = step.scratch(kernels::attention_scratch_size(shape) * sizeof(float));
  const Operand lengths = step.input(counts);
  step.run([=](const Memory& m) {
    kernels::attention(shape, queries.in<const float>(m), keys.in<const float>(m), values.in<const float>(m),
                       bias.in<const float>(m), out.in<float>(m), m.get<float>(scratch), m.get<int64_t>(lengths));
  });
}

void prepare_attention_gradient(Step& step, const Tensor& g, const Tensor& q, const Tensor& k, const Tensor& v,
                                const Tensor& mask, bool causal, double scale) {
  const kernels::AttentionShape shape{
      q.size(0), q.size(1), k.size(1), q.size(2), k.size(2), q.size(3), v.size(3), static_cast<float>(scale), causal};
  const auto input = [&](const Tensor& x) { return heads_input(step, x, x.sizes()); };
  const std::array in{input(q), input(k), input(v), input(g),
                      heads_input(step, mask, {shape.batch, shape.heads, shape.queries, shape.keys})};
  const std::array out{heads_output(step, q, q.sizes()), heads_output(step, k, k.sizes()),
                       heads_output(step, v, v.sizes())};
  const Operand scratch = step.scratch(kernels::attention_gradient_scratch_size(shape) * sizeof(float));
  step.flops = 2.0 * shape.batch * shape.heads * shape.queries * shape.keys * (3 * shape.depth + 2 * shape.value_depth);
  step.run([=](const Memory& m) {
    const auto given = [&](int i) { return in[i].template in<const float>(m); };
    const auto result = [&](int i) { return out[i].template in<float>(m); };
    kernels::attention_gradient(shape, {given(0), given(1), given(2)}, given(4), given(3),
                                {result(0), result(1), result(2)}, m.get<float>(scratch));
  });
}

/// Repeats each head of `x` until there are `heads`.
Tensor share_heads(const Tensor& x, int64_t heads) {
  check(x.size(-3) > 0 && heads % x.size(-3) == 0, "{} query heads can't share {} heads of keys or values", heads,
        x.size(-3));
  const Tensor single = unsqueeze(x, -3);
  return flatten(expand(single, single.sizes().with(single.dim() - 3, heads / x.size(-3))), -4, -3);
}

/// `x` with a head for each of the query's, in the compute dtype.
Tensor for_each_head(const Tensor& x, const Tensor& q, bool grouped) {
  return to(grouped ? share_heads(x, q.size(-3)) : x, compute_dtype(q.dtype()));
}

/// A mask as what it adds to the scores.
Tensor additive(const Tensor& mask, DType dtype) {
  if (!mask.defined()) return mask;
  if (mask.dtype() == DType::Bool) return where(mask, scalar_tensor(0, compute_dtype(dtype)), kHidden);
  require_floating(mask, "mask");
  return mask;
}

double scale_for(const Tensor& q, std::optional<double> given) { return given.value_or(1 / std::sqrt(q.size(-1))); }

Tensor masked_scores(const Tensor& q, const Tensor& k, const Tensor& mask, bool causal, double scale, bool grouped) {
  const Tensor keys = for_each_head(k, q, grouped);
  Tensor scores = matmul(to(q, keys.dtype()) * scale, transpose(keys, -2, -1));
  if (mask.defined()) scores = scores + to(mask, scores.dtype());
  return causal ? where(le(arange(k.size(-2)), unsqueeze(arange(q.size(-2)), 1)), scores, kHidden) : scores;
}

/// Reads a growing cache where it lies, unless the tape is to keep it.
Tensor attend_at_once(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& mask, bool causal,
                      double scale) {
  const auto run = [&](const Tensor& keys, const Tensor& values) -> Tensor {
    return call("rush::attention", q, keys, values, mask, causal, scale);
  };
  if (q.requires_grad() || k.requires_grad() || v.requires_grad()) return run(k, v);
  const Tensor keys = distinct_heads(k);
  const Tensor values = distinct_heads(v);
  const bool are_shared = keys.defined() && values.defined() && keys.size(1) == values.size(1);
  return are_shared ? run(keys, values) : run(where_it_lies(k), where_it_lies(v));
}

Tensor attend_in_steps(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& mask, double dropout,
                       bool causal, double scale, bool grouped) {
  Tensor weights = call("aten::_safe_softmax", masked_scores(q, k, mask, causal, scale, grouped), -1);
  if (dropout != 0) weights = call("aten::dropout", weights, dropout, true);
  return to(matmul(weights, for_each_head(v, q, grouped)), q.dtype());
}

Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& given_mask, double dropout, bool causal,
              std::optional<double> given_scale, bool grouped) {
  check(q.dim() >= 2 && k.dim() >= 2 && v.dim() >= 2 && q.size(-1) == k.size(-1) && k.size(-2) == v.size(-2),
        "the query {}, the key {} and the value {} don't fit each other", q.sizes(), k.sizes(), v.sizes());
  require_floating(q, "query");
  require_same_dtype(q, k, "key");
  require_same_dtype(q, v, "value");
  if (q.dim() < 4 && k.dim() == q.dim() && v.dim() == q.dim()) {
    const Tensor y =
        attend(unsqueeze(q, 0), unsqueeze(k, 0), unsqueeze(v, 0), given_mask, dropout, causal, given_scale, grouped);
    return contiguous(squeeze(y, 0));
  }
  const double scale = scale_for(q, given_scale);
  const Tensor mask = additive(given_mask, q.dtype());
  const bool has_gradients =
      !autograd::must_tape({mask}) && (has_backward_kernels(q) || !autograd::must_tape({q, k, v}));
  return dropout == 0 && suits_kernel(q, k, v, grouped) && has_gradients
             ? attend_at_once(q, k, v, mask, causal, scale)
             : attend_in_steps(q, k, v, mask, dropout, causal, scale, grouped);
}

/// The second result serves PyTorch's backward pass. A plan drops it when nothing reads it.
Tuple flash_attention(const Tensor& q, const Tensor& k, const Tensor& v, double dropout, bool causal,
                      const Tensor& mask, std::optional<double> scale) {
  check(q.dim() == 4, "the query {} must have 4 dimensions", q.sizes());
  const bool grouped = k.size(1) != q.size(1);
  const Tensor y = attend(q, k, v, mask, dropout, causal, scale, grouped);
  const Tensor scores = masked_scores(q, k, additive(mask, q.dtype()), causal, scale_for(q, scale), grouped);
  const Tensor log_total = call("aten::logsumexp", scores, Dims{-1});
  return {y, where(eq(log_total, kHidden), 0, log_total)};
}

}  // namespace

void define_attention(Definitions& ops) {
  ops.primitive(
      "rush::attention(Tensor query, Tensor key, Tensor value, Tensor? mask, bool causal, float scale) -> Tensor",
      [](Step& step, const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& mask, bool causal, double scale) {
        prepare_attention(step, {}, q, k, v, mask, causal, scale);
      });
  ops.primitive(
      "rush::padded_attention(Tensor counts, Tensor query, Tensor key, Tensor value, Tensor? mask, bool causal, "
      "float scale) -> Tensor",
      prepare_attention);
  ops.primitive(
      "rush::attention_gradient(Tensor output, Tensor query, Tensor key, Tensor value, Tensor? mask, bool causal, "
      "float scale) -> (Tensor, Tensor, Tensor)",
      prepare_attention_gradient);
  ops.composite(
      "rush::attention_in_steps(Tensor query, Tensor key, Tensor value, Tensor? mask, float dropout, bool causal, "
      "float scale, bool grouped) -> Tensor",
      attend_in_steps);
  ops.composite(
      "aten::scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, "
      "float dropout_p=0., bool is_causal=False, *, float? scale=None, bool enable_gqa=False) -> Tensor",
      attend);
  ops.composite(
      "aten::_scaled_dot_product_flash_attention_for_cpu(Tensor query, Tensor key, Tensor value, float dropout_p=0., "
      "bool is_causal=False, *, Tensor? attn_mask=None, float? scale=None) -> (Tensor, Tensor)",
      flash_attention);
}

}  // namespace rush::ops
