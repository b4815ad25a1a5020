// ATen's backward operators that have no formula of their own in `ops/autograd`. Graphs from AOTAutograd call them.
// Most run their forward operator on a tape and take its gradient, so they can't disagree with it.

#include "base/context.h"
#include "base/function_ref.h"
#include "ops/dispatch/define.h"
#include "rushlight/autograd/autograd.h"

namespace rush::ops {
namespace {

/// The gradients of `forward(inputs)`, given that of its result. They can be differentiated in turn.
std::vector<Tensor> pull_back(const Tensor& g, std::vector<Tensor> inputs,
                              FunctionRef<Tensor(const std::vector<Tensor>&)> forward) {
  const ContextScope scope;
  bool is_taped = is_grad_enabled() && g.requires_grad();
  for (Tensor& x : inputs) {
    // One tensor may be several of the inputs, and each needs a gradient of its own.
    const bool has_history = is_grad_enabled() && x.requires_grad();
    x = has_history ? clone(x) : x.detach().requires_grad_();
    is_taped = is_taped || has_history;
  }
  set_grad_enabled(true);
  const Tensor y = forward(inputs);
  return autograd::grad({y}, inputs, {.gradients = {g}, .create_graph = is_taped});
}

/// The same for an operator's first argument. Its others must need no gradients.
template <typename... Rest>
Tensor pull_back_first(const Tensor& g, std::string_view name, const Tensor& x, const Rest&... rest) {
  return pull_back(g, {x}, [&](const std::vector<Tensor>& in) { return call(name, in[0], rest...); })[0];
}

/// Resizing is linear, so any input serves.
void define_upsample_backward(Definitions& ops, std::string_view name, int64_t rank, bool has_alignment) {
  constexpr std::string_view kFactors[] = {"float? scales=None", "float? scales_h=None, float? scales_w=None",
                                           "float? scales_d=None, float? scales_h=None, float? scales_w=None"};
  const std::string schema = fmt::format(
      "aten::{}_backward(Tensor grad_output, SymInt[{}] output_size, SymInt[{}] input_size, {}{}) -> Tensor", name,
      rank, rank + 2, has_alignment ? "bool align_corners, " : "", kFactors[rank - 1]);
  ops.untyped(Operator::Kind::Composite, schema, [forward = fmt::format("aten::{}", name)](Args args) {
    const Tensor& g = args[0].tensor();
    return pull_back(g, {zeros(unbox<Dims>(args[2]), g.dtype())}, [&](const std::vector<Tensor>& in) {
      std::vector<Value> values{in[0], args[1]};
      values.insert(values.end(), args.begin() + 3, args.end());
      return call_builtin(forward, Arguments(values)).tensor();
    })[0];
  });
}

void define_resampling_backwards(Definitions& ops) {
  for (const int64_t rank : {1, 2, 3}) {
    define_upsample_backward(ops, fmt::format("upsample_nearest{}d", rank), rank, false);
    define_upsample_backward(ops, fmt::format("_upsample_nearest_exact{}d", rank), rank, false);
    ops.composite(
        fmt::format("aten::replication_pad{}d_backward(Tensor grad_output, Tensor self, SymInt[{}] padding) "
                    "-> Tensor",
                    rank, 2 * rank),
        [name = fmt::format("aten::replication_pad{}d", rank)](const Tensor& g, const Tensor& x, const Dims& padding) {
          return pull_back_first(g, name, x, padding);
        });
  }
  define_upsample_backward(ops, "upsample_linear1d", 1, true);
  for (const char* name : {"upsample_bilinear2d", "upsample_bicubic2d", "_upsample_bilinear2d_aa",
                           "_upsample_bicubic2d_aa", "_upsample_lanczos2d_aa"})
    define_upsample_backward(ops, name, 2, true);
  define_upsample_backward(ops, "upsample_trilinear3d", 3, true);

  for (const int64_t rank : {2, 3}) {
    ops.composite(
        fmt::format(
            "aten::grid_sampler_{}d_backward(Tensor grad_output, Tensor input, Tensor grid, int "
            "interpolation_mode, int padding_mode, bool align_corners, bool[2] output_mask) -> (Tensor, Tensor)",
            rank),
        [](const Tensor& g, const Tensor& x, const Tensor& grid, int64_t interpolation, int64_t padding,
           bool align_corners, const Value& wanted) {
          const std::vector<Tensor> both = pull_back(g, {x, grid}, [&](const std::vector<Tensor>& in) {
            return call("aten::grid_sampler", in[0], in[1], interpolation, padding, align_corners);
          });
          return Tuple{wanted[0].to_bool() ? both[0] : Value(), both[1]};
        });
    ops.composite(fmt::format("aten::fractional_max_pool{0}d_backward(Tensor grad_output, Tensor self, int[{0}] "
                              "kernel_size, int[{0}] output_size, Tensor indices) -> Tensor",
                              rank),
                  [name = fmt::format("aten::adaptive_max_pool{}d_backward", rank)](
                      const Tensor& g, const Tensor& x, Unused, Unused, const Tensor& places) {
                    return call(name, g, x, places);
                  });
  }
}

/// The gradient of the row that each entry adds to its bag. PyTorch's forward pass may leave out the entries' bags, so
/// they are found from the offsets.
Tensor gradients_of_entries(const Tensor& g, const Tensor& indices, const Tensor& offsets, int64_t padding) {
  check(g.dim() == 2 && indices.dim() == 1 && offsets.dim() == 1,
        "the gradient {} must be a matrix, and the indices {} and the offsets {} vectors", g.sizes(), indices.sizes(),
        offsets.sizes());
  if (g.size(0) == 0) return zeros({indices.numel(), g.size(1)}, g.dtype());
  const Tensor bags = call("aten::bucketize", arange(indices.numel(), offsets.dtype()), offsets, kw("right", true)) - 1;
  const Tensor is_counted = ne(indices, padding) & lt(bags, g.size(0));
  return where(unsqueeze(is_counted, 1), index_select(g, 0, clamp(bags, 0, g.size(0) - 1)), 0);
}

void define_bag_backwards(Definitions& ops) {
  ops.composite(
      "aten::_embedding_bag_backward(Tensor grad, Tensor indices, Tensor offsets, Tensor offset2bag, Tensor bag_size, "
      "Tensor maximum_indices, SymInt num_weights, bool scale_grad_by_freq, int mode, bool sparse, "
      "Tensor? per_sample_weights, int padding_idx=-1) -> Tensor",
      [](const Tensor& g, const Tensor& indices, const Tensor& offsets, Unused, const Tensor& bag_sizes,
         const Tensor& winners, int64_t rows, bool by_frequency, int64_t mode, bool sparse, const Tensor& weights,
         int64_t padding) {
        constexpr int64_t kSum = 0, kMean = 1, kMax = 2;
        check<UnsupportedError>(!sparse, "sparse gradients are unsupported");
        check(mode >= kSum && mode <= kMax, "the mode must be 0, 1 or 2, but is {}", mode);
        const auto counts = [&] { return unsqueeze(narrow(bag_sizes, 0, 0, g.size(0)), 1); };
        if (mode == kMax) {
          return call("aten::scatter_add", zeros({rows, g.size(1)}, g.dtype()), 0, to(winners, DType::Int64),
                      where(gt(counts(), 0), g, 0));
        }
        Tensor entries =
            gradients_of_entries(mode == kMean ? g / clamp(counts(), 1, {}) : g, indices, offsets, padding);
        if (weights.defined()) entries = entries * unsqueeze(weights, 1);
        return call("aten::embedding_dense_backward", entries, indices, rows, -1, by_frequency);
      });
  ops.composite(
      "aten::_embedding_bag_per_sample_weights_backward(Tensor grad, Tensor weight, Tensor indices, Tensor offsets, "
      "Tensor offset2bag, int mode, int padding_idx=-1) -> Tensor",
      [](const Tensor& g, const Tensor& table, const Tensor& indices, const Tensor& offsets, Unused, Unused,
         int64_t padding) {
        return sum(gradients_of_entries(g, indices, offsets, padding) * index_select(table, 0, indices), {1});
      });
}

void define_distance_backwards(Definitions& ops) {
  ops.composite("aten::_cdist_backward(Tensor grad, Tensor x1, Tensor x2, float p, Tensor cdist) -> Tensor",
                [](const Tensor& g, const Tensor& a, const Tensor& b, double p, Unused) {
                  // PyTorch's result has the broadcast batch, which its caller sums away.
                  const Tensor wide = expand(a, g.sizes().with(g.dim() - 1, a.size(-1)));
                  return pull_back_first(g, "aten::_cdist_forward", wide, b, p, Value());
                });
  ops.composite("aten::_pdist_backward(Tensor grad, Tensor self, float p, Tensor pdist) -> Tensor",
                [](const Tensor& g, const Tensor& x, double p, Unused) {
                  check(x.dim() == 2, "the input {} must be a matrix", x.sizes());
                  const Tensor pairs = call("aten::triu_indices", x.size(0), x.size(0), 1);
                  return pull_back(g, {x}, [&](const std::vector<Tensor>& in) {
                    const auto rows = [&](int64_t side) { return index_select(in[0], 0, select(pairs, 0, side)); };
                    return call("aten::linalg_vector_norm", rows(0) - rows(1), p, Dims{1});
                  })[0];
                });
  ops.composite(
      "aten::multi_margin_loss_backward(Tensor grad_output, Tensor self, Tensor target, Scalar p, Scalar margin, "
      "Tensor? weight=None, int reduction=1) -> Tensor",
      [](const Tensor& g, const Tensor& x, const Tensor& target, const Value& p, const Value& margin,
         const Tensor& weight, int64_t reduction) {
        return pull_back_first(g, "aten::multi_margin_loss", x, target, p, margin, weight, reduction);
      });
  ops.composite(
      "aten::multilabel_margin_loss_backward(Tensor grad_output, Tensor self, Tensor target, int reduction, "
      "Tensor is_target) -> Tensor",
      [](const Tensor& g, const Tensor& x, const Tensor& target, int64_t reduction, Unused) {
        return pull_back_first(g, "aten::multilabel_margin_loss", x, target, reduction);
      });
}

}  // namespace

void define_backward_operators(Definitions& ops) {
  define_resampling_backwards(ops);
  define_bag_backwards(ops);
  define_distance_backwards(ops);
  for (const char* heading : {"hardshrink_backward(Tensor grad_out", "softshrink_backward(Tensor grad_output"}) {
    ops.composite(fmt::format("aten::{}, Tensor self, Scalar lambd) -> Tensor", heading),
                  [](const Tensor& g, const Tensor& x, const Value& bound) { return where(le(abs(x), bound), 0, g); });
  }
  ops.composite("aten::masked_scatter_backward(Tensor grad_output, Tensor mask, SymInt[] sizes) -> Tensor",
                [](const Tensor& g, const Tensor& mask, const Dims& sizes) {
                  // Each chosen element goes to its place in the source, and the others to one place past the end.
                  const Tensor chosen = reshape(expand(mask, g.sizes()), {-1});
                  const Tensor places = where(chosen, call("aten::cumsum", chosen, 0) - 1, sizes.product());
                  const Tensor spread =
                      call("aten::scatter_add", zeros({sizes.product() + 1}, g.dtype()), 0, places, reshape(g, {-1}));
                  return clone(view(narrow(spread, 0, 0, sizes.product()), sizes));
                });
  ops.composite(
      "aten::_segment_reduce_backward(Tensor grad, Tensor output, Tensor data, str reduce, *, "
      "Tensor? lengths=None, Tensor? offsets=None, int axis=0, Scalar? initial=None) -> Tensor",
      [](const Tensor& g, Unused, const Tensor& x, const std::string& reduce, const Tensor& lengths,
         const Tensor& offsets, int64_t axis, const Value& initial) {
        return pull_back_first(g, "aten::segment_reduce", x, reduce, kw("lengths", lengths), kw("offsets", offsets),
                               kw("axis", axis), kw("unsafe", true), kw("initial", initial));
      });
  ops.composite(
      "aten::_weight_norm_interface_backward(Tensor grad_w, Tensor saved_v, Tensor saved_g, Tensor saved_norms, "
      "int dim) -> (Tensor, Tensor)",
      [](const Tensor& g, const Tensor& direction, const Tensor& length, Unused, int64_t dim) {
        const std::vector<Tensor> both = pull_back(g, {direction, length}, [&](const std::vector<Tensor>& in) {
          return call("aten::_weight_norm", in[0], in[1], dim);
        });
        return Tuple{both[0], both[1]};
      });
  ops.composite(
      "aten::_scaled_dot_product_flash_attention_for_cpu_backward(Tensor grad_out, Tensor query, Tensor key, "
      "Tensor value, Tensor out, Tensor logsumexp, float dropout_p, bool is_causal, *, Tensor? attn_mask=None, "
      "float? scale=None) -> (Tensor grad_query, Tensor grad_key, Tensor grad_value)",
      [](const Tensor& g, const Tensor& q, const Tensor& k, const Tensor& v, Unused, Unused, double dropout,
         bool causal, const Tensor& mask, const Value& scale) {
        check<UnsupportedError>(dropout == 0, "the weights that dropout removed aren't known, so it must be 0");
        check(q.dim() == 4 && k.dim() == 4, "the query {} and the key {} must have 4 dimensions", q.sizes(), k.sizes());
        const std::vector<Tensor> all = pull_back(g, {q, k, v}, [&](const std::vector<Tensor>& in) {
          return call("aten::scaled_dot_product_attention", in[0], in[1], in[2], mask, 0.0, causal, kw("scale", scale),
                      kw("enable_gqa", k.size(1) != q.size(1)));
        });
        return Tuple{all[0], all[1], all[2]};
      });
}

}  // namespace rush::ops
