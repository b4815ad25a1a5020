#include <numbers>

#include "ops/autograd/formulas/common.h"

namespace rush::autograd {
namespace {

Tensor above(const Tensor& g, const Tensor& x, double bound) { return gate(g, x, bound, {}); }

/// Of a function that is `x` above zero and has the slope `below` elsewhere.
Tensor of_rectified(const Tensor& g, const Tensor& x, const Value& below) {
  const Tensor passed = above(g, x, 0);
  return passed + (g - passed) * below;
}

Tensor of_hardswish(const Tensor& g, const Tensor& x) {
  return gate(g * (x / 3 + 0.5), x, -3, 3) + where(ge(x, 3), g, 0);
}

Tensor of_gelu(const Tensor& g, const Tensor& x, const std::string& approximate) {
  constexpr double kPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  const Tensor square = x * x;
  if (approximate == "none") {
    return g * ((call("aten::erf", x / std::numbers::sqrt2) + 1) * 0.5 + x * exp(square * -0.5) * kPeak);
  }
  constexpr double kCubic = 0.044715;
  const Tensor t = tanh(x * (square * (2 * kPeak * kCubic) + 2 * kPeak));
  return g * ((t + 1) * 0.5 + x * (1 - t * t) * (square * (3 * kPeak * kCubic) + kPeak));
}

Tensor of_silu(const Tensor& g, const Tensor& x) {
  const Tensor s = sigmoid(x);
  return g * s * (x * (1 - s) + 1);
}

Tensor of_elu(const Tensor& g, const Tensor& x, double alpha, double scale, double input_scale) {
  return of_rectified(g * scale, x, exp(clamp(x, {}, 0) * input_scale) * (alpha * input_scale));
}

Tensor of_softplus(const Tensor& g, const Tensor& x, double beta, double threshold) {
  const Tensor z = x * beta;
  return where(gt(z, threshold), g, g * sigmoid(z));
}

Tensor of_mish(const Tensor& g, const Tensor& x) {
  const Tensor t = tanh(call("aten::softplus", x, 1, 40));
  return g * (t + x * sigmoid(x) * (1 - t * t));
}

Tensor of_softmax(const Tensor& given, const Tensor& y, int64_t dim) {
  const Tensor weighted = given * y;
  return weighted - y * sum(weighted, {dim}, true);
}

Tensor of_log_softmax(const Tensor& g, const Tensor& y, int64_t dim) { return g - exp(y) * sum(g, {dim}, true); }

void define_rectifiers(Rules& rules) {
  rules.primitive("rush::gate", {{"self: grad", flat}, {"values: grad self low high", gate}});
  rules.primitive("aten::relu",
                  {{"self: grad result", [](const Tensor& g, const Tensor& y) { return above(g, y, 0); }}});
  rules.primitive("aten::threshold", {{"self: grad self threshold", above}});
  // Unlike `clamp`, these pass nothing at their bounds.
  rules.composite("aten::hardtanh", {{"self: grad self min_val max_val", gate}});
  rules.composite("aten::relu6",
                  {{"self: grad self", [](const Tensor& g, const Tensor& x) { return gate(g, x, 0, 6); }}});
  rules.primitive("aten::leaky_relu", {{"self: grad self negative_slope", of_rectified}});
  rules.primitive("aten::_prelu_kernel",
                  {{"self: grad self weight", of_rectified},
                   {"weight: grad self", [](const Tensor& g, const Tensor& x) { return g * clamp(x, {}, 0); }}});
  rules.primitive("aten::hardsigmoid",
                  {{"self: grad self", [](const Tensor& g, const Tensor& x) { return gate(g / 6, x, -3, 3); }}});
  rules.primitive("aten::hardswish", {{"self: grad self", of_hardswish}});
}

}  // namespace

void define_activation_formulas(Rules& rules) {
  define_rectifiers(rules);
  rules.primitive("aten::gelu", {{"self: grad self approximate", of_gelu}});
  rules.primitive("aten::silu", {{"self: grad self", of_silu}});
  rules.primitive("aten::elu", {{"self: grad self alpha scale input_scale", of_elu}});
  rules.primitive("aten::softplus", {{"self: grad self beta threshold", of_softplus}});
  rules.primitive("aten::mish", {{"self: grad self", of_mish}});
  rules.primitive("aten::log_sigmoid",
                  {{"self: grad self", [](const Tensor& g, const Tensor& x) { return g * sigmoid(-x); }}});

  rules.primitive("aten::_softmax", {{"self: grad result dim", of_softmax}});
  rules.primitive("aten::_log_softmax", {{"self: grad result dim", of_log_softmax}});
  // Its own operators would pass on the NaNs of a row that is masked out.
  rules.composite("aten::_safe_softmax", {{"self: grad result dim", of_softmax}});

  rules.primitive(
      "rush::binary_entropy",
      {{"self: grad self target",
        [](const Tensor& g, const Tensor& p, const Tensor& y) { return g * (p - y) / clamp(p * (1 - p), 1e-12, {}); }},
       {"target: grad self", [](const Tensor& g, const Tensor& p) { return -g * call("aten::logit", p); }}});
}

}  // namespace rush::autograd
