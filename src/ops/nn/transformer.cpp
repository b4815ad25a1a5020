#include <cmath>
#include <limits>

#include "ops/define.h"

// The fused operators that nn.MultiheadAttention and nn.TransformerEncoderLayer use in inference.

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

Tensor encoder_layer(const Tensor& source, int64_t width, int64_t heads, const Tensor& in_weight, const Tensor& in_bias,
                     const Tensor& out_weight, const Tensor& out_bias, bool use_gelu, bool norm_first, double epsilon,
                     const Tensor& norm_weight_1, const Tensor& norm_bias_1, const Tensor& norm_weight_2,
                     const Tensor& norm_bias_2, const Tensor& weight_1, const Tensor& bias_1, const Tensor& weight_2,
                     const Tensor& bias_2, const Tensor& mask, std::optional<int64_t> mask_type) {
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
  return residual(residual(source, attend, norm_weight_1, norm_bias_1), feed_forward, norm_weight_2, norm_bias_2);
}

}  // namespace

void define_transformer(Definitions& ops) {
  ops.composite(
      "aten::_native_multi_head_attention(Tensor query, Tensor key, Tensor value, int embed_dim, int num_head, "
      "Tensor qkv_weight, Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, Tensor? mask=None, "
      "bool need_weights=True, bool average_attn_weights=True, int? mask_type=None) -> (Tensor, Tensor)",
      multi_head_attention);
  ops.composite(
      "aten::_transformer_encoder_layer_fwd(Tensor src, int embed_dim, int num_heads, Tensor qkv_weight, "
      "Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, bool use_gelu, bool norm_first, float eps, "
      "Tensor norm_weight_1, Tensor norm_bias_1, Tensor norm_weight_2, Tensor norm_bias_2, Tensor ffn_weight_1, "
      "Tensor ffn_bias_1, Tensor ffn_weight_2, Tensor ffn_bias_2, Tensor? mask=None, int? mask_type=None) -> Tensor",
      encoder_layer);
}

}  // namespace rush::ops
