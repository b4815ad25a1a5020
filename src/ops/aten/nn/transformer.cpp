#include <cmath>
#include <limits>

#include "ops/dispatch/define.h"

// The fused operators that nn.MultiheadAttention and nn.TransformerEncoder use in inference.
//
// Given a padding mask, an encoder turns its batch into a nested tensor and back. Here that is a *ragged* pair: the
// padded batch, and which of its positions count. It answers the few questions that the encoder's layers ask of it.

namespace rush::ops {
namespace {

constexpr int64_t kKeyPaddingMask = 1;

/// Which keys each query sees, broadcasting to `[batch, head, query, key]`. Whatever isn't zero in `mask` hides one.
Tensor visibility(const Tensor& mask, std::optional<int64_t> mask_type) {
  if (!mask.defined()) return {};
  const Tensor visible = eq(mask, 0);
  return mask.dim() == 2 && mask_type == kKeyPaddingMask ? unsqueeze(unsqueeze(visible, 1), 1) : visible;
}

Tuple multi_head_attention(const Tensor& query, const Tensor& key, const Tensor& value, int64_t width, int64_t heads,
                           const Tensor& in_weight, const Tensor& in_bias, const Tensor& out_weight,
                           const Tensor& out_bias, const Tensor& mask, bool need_weights, bool average_weights,
                           std::optional<int64_t> mask_type) {
  check(query.dim() == 3 && query.size(2) == width && key.sizes() == query.sizes() && value.sizes() == query.sizes(),
        "the query {}, the key {} and the value {} must all be [batch, length, {}]", query.sizes(), key.sizes(),
        value.sizes(), width);
  check(heads > 0 && width % heads == 0, "{} features can't be split into {} heads", width, heads);
  const auto project = [&](const Tensor& x, int64_t part) {
    const Tensor y = linear(x, narrow(in_weight, 0, part * width, width), narrow(in_bias, 0, part * width, width));
    return transpose(view(y, {x.size(0), x.size(1), heads, width / heads}), 1, 2);
  };
  const Tensor q = project(query, 0);
  const Tensor k = project(key, 1);
  const Tensor v = project(value, 2);
  const Tensor visible = visibility(mask, mask_type);
  const auto merge = [&](const Tensor& x) { return linear(flatten(transpose(x, 1, 2), 2), out_weight, out_bias); };

  if (!need_weights) {
    const Tensor mixed = call("aten::scaled_dot_product_attention", q, k, v, visible);
    if (!visible.defined()) return {merge(mixed), Value()};
    // Unlike that operator, this one gives NaN for a query that sees nothing.
    return {merge(where(eq(sum(visible, {-1}, true), 0), std::numeric_limits<double>::quiet_NaN(), mixed)), Value()};
  }
  Tensor scores = matmul(q / std::sqrt(q.size(-1)), transpose(k, -2, -1));
  if (visible.defined()) scores = where(visible, scores, -std::numeric_limits<double>::infinity());
  const Tensor weights = softmax(scores, -1);
  return {merge(matmul(weights, v)), average_weights ? mean(weights, {1}) : weights};
}

Value encoder_layer(const Value& source, int64_t width, int64_t heads, const Tensor& in_weight, const Tensor& in_bias,
                    const Tensor& out_weight, const Tensor& out_bias, bool use_gelu, bool norm_first, double epsilon,
                    const Tensor& norm_weight_1, const Tensor& norm_bias_1, const Tensor& norm_weight_2,
                    const Tensor& norm_bias_2, const Tensor& weight_1, const Tensor& bias_1, const Tensor& weight_2,
                    const Tensor& bias_2, Tensor mask, std::optional<int64_t> mask_type) {
  if (source.is_tuple()) {
    mask = ~source[1].tensor();
    mask_type = kKeyPaddingMask;
  }
  const auto attend = [&](const Tensor& x) {
    const Value results = multi_head_attention(x, x, x, width, heads, in_weight, in_bias, out_weight, out_bias, mask,
                                               false, false, mask_type);
    return results[0].tensor();
  };
  const auto feed_forward = [&](const Tensor& x) {
    return linear(call(use_gelu ? "aten::gelu" : "aten::relu", linear(x, weight_1, bias_1)), weight_2, bias_2);
  };
  const auto residual = [&](const Tensor& x, const auto& block, const Tensor& weight, const Tensor& bias) {
    const auto norm = [&](const Tensor& y) { return call("aten::layer_norm", y, Dims{width}, weight, bias, epsilon); };
    return norm_first ? block(norm(x)) + x : norm(block(x) + x);
  };
  const Tensor x = (source.is_tuple() ? source[0] : source).tensor();
  const Tensor y = residual(residual(x, attend, norm_weight_1, norm_bias_1), feed_forward, norm_weight_2, norm_bias_2);
  return source.is_tuple() ? Value(Tuple{y, source[1]}) : y;
}

/// Each sequence lasts until the first position that its mask leaves out.
Tensor leading_positions(const Tensor& x, const Tensor& mask) {
  check(x.dim() == 3 && mask.dtype() == DType::Bool && mask.sizes() == x.sizes().slice(0, 2),
        "the mask {} must hold a bool for each position of the batch {}", mask.type(), x.sizes());
  return eq(call("aten::cumsum", ~mask, 1), 0);
}

bool is_left_aligned(const Tensor& x, const Tensor& mask) {
  return call<bool>("aten::equal", leading_positions(x, mask), mask);
}

Tuple make_ragged(const Tensor& x, const Tensor& mask, bool check_mask) {
  check(!check_mask || is_left_aligned(x, mask), "the mask must leave out only the ends of sequences");
  const Tensor counted = leading_positions(x, mask);
  return {where(unsqueeze(counted, 2), x, 0), counted};
}

Tensor pad_ragged(const Value& ragged, double padding, const std::optional<Dims>& sizes) {
  const Tensor& counted = ragged[1].tensor();
  Tensor padded = where(unsqueeze(counted, 2), ragged[0], padding);
  if (!sizes) return narrow(padded, 1, 0, call<int64_t>("aten::item", call("aten::max", sum(counted, {1}))));
  check<UnsupportedError>(*sizes == padded.sizes(), "a batch that was {} can't be padded to {}", padded.sizes(),
                          *sizes);
  return padded;
}

void define_ragged_batches(Definitions& ops) {
  ops.composite("aten::_nested_tensor_from_mask_left_aligned(Tensor t, Tensor mask) -> bool", is_left_aligned);
  ops.composite("aten::_nested_tensor_from_mask(Tensor t, Tensor mask, bool mask_check=True) -> Tensor", make_ragged);
  ops.composite("aten::to_padded_tensor((Tensor, Tensor) self, float padding, SymInt[]? output_size=None) -> Tensor",
                pad_ragged);
  ops.composite("prim::is_nested((Tensor, Tensor) a) -> bool", [](Unused) { return true; });
  for (const auto& [name, type] : {std::pair("aten::dim", "int"),
                                   {"prim::dtype", "int"},
                                   {"prim::device", "Device"},
                                   {"prim::requires_grad", "bool"}}) {
    ops.composite(fmt::format("{}((Tensor, Tensor) a) -> {}", name, type),
                  [name = name](const Value& ragged) { return call<Value>(name, ragged[0]); });
  }
}

}  // namespace

void define_transformer(Definitions& ops) {
  ops.composite(
      "aten::_native_multi_head_attention(Tensor query, Tensor key, Tensor value, int embed_dim, int num_head, "
      "Tensor qkv_weight, Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, Tensor? mask=None, "
      "bool need_weights=True, bool average_attn_weights=True, int? mask_type=None) -> (Tensor, Tensor)",
      multi_head_attention);
  ops.composite(
      "aten::_transformer_encoder_layer_fwd(Tensor|(Tensor, Tensor) src, int embed_dim, int num_heads, "
      "Tensor qkv_weight, Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, bool use_gelu, bool norm_first, "
      "float eps, Tensor norm_weight_1, Tensor norm_bias_1, Tensor norm_weight_2, Tensor norm_bias_2, "
      "Tensor ffn_weight_1, Tensor ffn_bias_1, Tensor ffn_weight_2, Tensor ffn_bias_2, "
      "Tensor? mask=None, int? mask_type=None) -> Tensor",
      encoder_layer);
  define_ragged_batches(ops);
}

}  // namespace rush::ops
