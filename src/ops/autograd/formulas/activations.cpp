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
  return g * conjugate(s * (x * (1 - s) + 1));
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

Tensor of_hardsigmoid(const Tensor& g, const Tensor& x) { return gate(g / 6, x, -3, 3); }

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
  rules.primitive("aten::hardsigmoid", {{"self: grad self", of_hardsigmoid}});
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

void define_activation_backwards(ops::Definitions& ops) {
  const auto schema = [](std::string_view name, std::string_view parameters) {
    return fmt::format("aten::{}(Tensor grad_output, {}) -> Tensor", name, parameters);
  };
  ops.composite(schema("threshold_backward", "Tensor self, Scalar threshold"), above);
  ops.composite(schema("hardtanh_backward", "Tensor self, Scalar min_val, Scalar max_val"), gate);
  ops.composite(schema("hardsigmoid_backward", "Tensor self"), of_hardsigmoid);
  ops.composite(schema("hardswish_backward", "Tensor self"), of_hardswish);
  ops.composite(schema("gelu_backward", "Tensor self, *, str approximate='none'"), of_gelu);
  ops.composite(schema("silu_backward", "Tensor self"), of_silu);
  ops.composite(schema("mish_backward", "Tensor self"), of_mish);
  ops.composite(schema("softplus_backward", "Tensor self, Scalar beta, Scalar threshold"), of_softplus);
  ops.composite(schema("leaky_relu_backward", "Tensor self, Scalar negative_slope, bool self_is_result"),
                [](const Tensor& g, const Tensor& x, const Value& slope, bool is_result) {
                  check(!is_result || slope.to_float() >= 0, "with a negative slope, the result doesn't tell the sign");
                  return of_rectified(g, x, slope);
                });
  ops.composite(
      schema("elu_backward", "Scalar alpha, Scalar scale, Scalar input_scale, bool is_result, Tensor self_or_result"),
      [](const Tensor& g, double alpha, double scale, double input_scale, bool is_result, const Tensor& x) {
        if (!is_result) return of_elu(g, x, alpha, scale, input_scale);
        check(alpha >= 0, "with a negative alpha, the result doesn't tell the sign");
        return g * where(le(x, 0), (x + alpha * scale) * input_scale, scale);
      });
  ops.composite(schema("sigmoid_backward", "Tensor output"),
                [](const Tensor& g, const Tensor& y) { return g * conjugate(y * (1 - y)); });
  ops.composite(schema("tanh_backward", "Tensor output"),
                [](const Tensor& g, const Tensor& y) { return g * conjugate(1 - y * y); });
  ops.composite(schema("native_dropout_backward", "Tensor mask, float scale"),
                [](const Tensor& g, const Tensor& mask, double scale) { return g * mask * scale; });
  for (const auto& [name, formula] :
       {std::pair("_softmax_backward_data", &of_softmax), {"_log_softmax_backward_data", &of_log_softmax}}) {
    ops.composite(schema(name, "Tensor output, int dim, ScalarType input_dtype"),
                  [formula = formula](const Tensor& g, const Tensor& y, int64_t dim, ops::Unused) {
                    const DType computed = ops::compute_dtype(g.dtype());
                    return to(formula(to(g, computed), to(y, computed), dim), g.dtype());
                  });
  }
}

}  // namespace rush::autograd
