#include <cmath>
#include <numbers>

#include "ops/autograd/formulas/common.h"

namespace rush::autograd {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::pi;

/// Near zero the two terms cancel, and what their rounding leaves would be divided by `x`. So the series takes over.
Tensor sinc_slope(const Tensor& x) {
  const Tensor angle = x * pi;
  const Tensor square = angle * angle;
  const Tensor series = angle * pi * (square * (1.0 / 30 - square / 840) - 1.0 / 3);
  const Tensor is_small = lt(abs(angle), ops::real_dtype(x.dtype()) == DType::Float64 ? 0.02 : 0.3);
  return where(is_small, series, (call("aten::cos", angle) - call("aten::sinc", x)) / where(is_small, 1, x));
}

/// The derivative of a function of one argument, in terms of that argument or of its result.
struct Derivative {
  std::string_view name;
  std::string_view from;
  Tensor (*function)(const Tensor&);
};

constexpr Derivative kDerivatives[] = {
    {"sqrt", "result", [](const Tensor& y) { return 0.5 / y; }},
    {"rsqrt", "result", [](const Tensor& y) { return -0.5 * y * y * y; }},
    {"exp", "result", [](const Tensor& y) { return y; }},
    {"exp2", "result", [](const Tensor& y) { return y * ln2; }},
    {"expm1", "result", [](const Tensor& y) { return y + 1; }},
    {"log", "self", [](const Tensor& x) { return reciprocal(x); }},
    {"log2", "self", [](const Tensor& x) { return reciprocal(x * ln2); }},
    {"log10", "self", [](const Tensor& x) { return reciprocal(x * ln10); }},
    {"log1p", "self", [](const Tensor& x) { return reciprocal(x + 1); }},
    {"sigmoid", "result", [](const Tensor& y) { return y * (1 - y); }},
    {"sin", "self", [](const Tensor& x) { return call("aten::cos", x); }},
    {"cos", "self", [](const Tensor& x) { return -call("aten::sin", x); }},
    {"tan", "result", [](const Tensor& y) { return 1 + y * y; }},
    {"asin", "self", [](const Tensor& x) { return rsqrt(1 - x * x); }},
    {"acos", "self", [](const Tensor& x) { return -rsqrt(1 - x * x); }},
    {"atan", "self", [](const Tensor& x) { return reciprocal(1 + x * x); }},
    {"sinh", "self", [](const Tensor& x) { return call("aten::cosh", x); }},
    {"cosh", "self", [](const Tensor& x) { return call("aten::sinh", x); }},
    {"tanh", "result", [](const Tensor& y) { return 1 - y * y; }},
    {"asinh", "self", [](const Tensor& x) { return rsqrt(x * x + 1); }},
    {"acosh", "self", [](const Tensor& x) { return rsqrt(x + 1) * rsqrt(x - 1); }},
    {"atanh", "self", [](const Tensor& x) { return reciprocal(1 - x * x); }},
    {"sinc", "self", sinc_slope},
    {"erf", "self", [](const Tensor& x) { return exp(-x * x) * (2 * inv_sqrtpi); }},
    {"erfc", "self", [](const Tensor& x) { return exp(-x * x) * (-2 * inv_sqrtpi); }},
    {"erfinv", "result", [](const Tensor& y) { return exp(y * y) * (0.5 / inv_sqrtpi); }},
    {"special_ndtr", "self", [](const Tensor& x) { return exp(-0.5 * x * x) * (inv_sqrtpi / std::numbers::sqrt2); }},
    {"special_entr", "self", [](const Tensor& x) { return -1 - log(x); }},
    {"lgamma", "self", [](const Tensor& x) { return call("aten::digamma", x); }},
    {"digamma", "self", [](const Tensor& x) { return call("aten::polygamma", 1, x); }},
    {"i0", "self", [](const Tensor& x) { return call("aten::special_i1", x); }},
    {"special_ndtri", "result", [](const Tensor& y) { return exp(0.5 * y * y) * (std::numbers::sqrt2 / inv_sqrtpi); }},
};

Tensor of_logit(const Tensor& g, const Tensor& p, std::optional<double> eps) {
  const double margin = eps.value_or(-1);
  const Tensor inside = ge(p, std::max(margin, 0.0)) & le(p, 1 - std::max(margin, 0.0));
  return where(inside, g / (p * (1 - p)), margin < 0 ? std::nan("") : 0);
}

/// A function of two arguments, either of which may be a number, by its derivative in each.
void define_partials(Rules& rules, std::string_view name, Tensor (*in_first)(const Tensor&, const Tensor&),
                     Tensor (*in_second)(const Tensor&, const Tensor&)) {
  const auto formula = [](auto derivative) {
    return [derivative](const Tensor& g, const Value& a, const Value& b) {
      return g * conjugate(derivative(operand_like(a, g), operand_like(b, g)));
    };
  };
  rules.primitive(name, {{"self: grad self other", formula(in_first)}, {"other: grad self other", formula(in_second)}});
}

void define_functions_of_two(Rules& rules) {
  define_partials(
      rules, "aten::atan2", [](const Tensor& y, const Tensor& x) { return quotient_or_zero(x, x * x + y * y); },
      [](const Tensor& y, const Tensor& x) { return quotient_or_zero(-y, x * x + y * y); });
  define_partials(
      rules, "aten::hypot", [](const Tensor& a, const Tensor& b) { return a / call("aten::hypot", a, b); },
      [](const Tensor& a, const Tensor& b) { return b / call("aten::hypot", a, b); });
  define_partials(
      rules, "aten::logaddexp", [](const Tensor& a, const Tensor& b) { return sigmoid(a - b); },
      [](const Tensor& a, const Tensor& b) { return sigmoid(b - a); });
  define_partials(
      rules, "aten::logaddexp2", [](const Tensor& a, const Tensor& b) { return sigmoid((a - b) * ln2); },
      [](const Tensor& a, const Tensor& b) { return sigmoid((b - a) * ln2); });
  define_partials(
      rules, "aten::xlogy", [](const Tensor& x, const Tensor& y) { return where(eq(x, 0) & le(y, 0), 0, log(y)); },
      [](const Tensor& x, const Tensor& y) { return x / y; });
  define_partials(
      rules, "aten::special_xlog1py",
      [](const Tensor& x, const Tensor& y) { return where(eq(x, 0) & le(y, -1), 0, call("aten::log1p", y)); },
      [](const Tensor& x, const Tensor& y) { return x / (y + 1); });
}

}  // namespace

void define_elementary_formulas(Rules& rules) {
  for (const auto& [name, from, function] : kDerivatives) {
    const auto formula = [slope = function](const Tensor& g, const Tensor& x) { return g * conjugate(slope(x)); };
    rules.primitive(fmt::format("aten::{}", name), {{fmt::format("self: grad {}", from), formula}});
  }
  rules.primitive("aten::rad2deg", {{"self: grad", [](const Tensor& g) { return g * (180 / pi); }}});
  rules.primitive("aten::deg2rad", {{"self: grad", [](const Tensor& g) { return g * (pi / 180); }}});
  rules.primitive("aten::logit", {{"self: grad self eps", of_logit}});
  define_functions_of_two(rules);
}

}  // namespace rush::autograd
