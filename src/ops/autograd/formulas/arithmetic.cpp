#include "ops/autograd/formulas/common.h"

namespace rush::autograd {
namespace {

Tensor times(const Tensor& g, const Value& factor) {
  if (factor.is_tensor()) return g * conjugate(factor.tensor());
  return equal(factor, 1) ? g : g * (factor.is_complex() ? Value(std::conj(factor.to_complex())) : factor);
}

Tensor minus_times(const Tensor& g, const Value& factor) { return -times(g, factor); }

Tensor over(const Tensor& g, const Value& divisor) {
  return g / (divisor.is_tensor() || divisor.is_complex() ? conjugate(operand_like(divisor, g)) : divisor);
}

Tensor of_base(const Tensor& g, const Tensor& base, const Value& exponent) {
  if (exponent.is_number() && !exponent.is_complex()) {
    const double n = exponent.to_float();
    return n == 0 ? flat(g) : times(g, (n == 2 ? base : pow(base, n - 1)) * n);
  }
  const Tensor n = operand_like(exponent, g);
  return where(eq(n, 0), 0, times(g, n * pow(base, n - 1)));
}

Tensor of_exponent(const Tensor& g, const Value& given, const Tensor& exponent, const Tensor& y) {
  const Tensor base = operand_like(given, g);
  const Tensor vanishes = eq(base, 0) & ge(call("aten::real", exponent), 0);
  return times(g, where(vanishes, 0, y * log(base)));
}

/// Of `a` in `maximum(a, b)`, where a tie is shared.
Tensor of_larger(const Tensor& g, const Value& first, const Value& second) {
  const Tensor a = operand_like(first, g);
  return where(lt(a, second), 0, where(eq(a, second), g / 2, g));
}

Tensor of_smaller(const Tensor& g, const Value& a, const Value& b) { return of_larger(g, b, a); }

Tuple split_by(const Tensor& condition, const Tensor& g) { return {where(condition, g, 0), where(condition, 0, g)}; }

Tensor of_clamped(const Tensor& g, const Tensor& x, const Value& min, const Value& max) {
  return where(min.is_none() ? le(x, max) : max.is_none() ? ge(x, min) : ge(x, min) & le(x, max), g, 0);
}

Tensor of_sign(const Tensor& g, const Tensor& z) {
  if (!is_complex(z.dtype())) return flat(g);
  const Tensor direction = call("aten::sgn", z);
  return quotient_or_zero(g - conjugate(g) * direction * direction, abs(z) * 2);
}

Tensor of_angle(const Tensor& g, const Tensor& z) {
  return is_complex(z.dtype()) ? quotient_or_zero(g * z * std::complex(0.0, 1.0), pow(abs(z), 2)) : flat(g);
}

/// The straight-through estimate: rounding is ignored, and clipping isn't.
Tensor of_fake_quantized(const Tensor& g, const Tensor& x, const Value& scale, const Value& zero_point, int64_t min,
                         int64_t max) {
  const Tensor level = call("aten::round", x * reciprocal(to(operand_like(scale, g), DType::Float32))) + zero_point;
  return where(ge(level, min) & le(level, max), g, 0);
}

void define_sums_and_products(Rules& rules) {
  rules.primitive("aten::add", {{"self: grad", unchanged}, {"other: grad alpha", times}});
  rules.primitive("aten::sub", {{"self: grad", unchanged}, {"other: grad alpha", minus_times}});
  rules.primitive("aten::rsub", {{"self: grad alpha", minus_times}, {"other: grad", unchanged}});
  rules.primitive("aten::neg", {{"self: grad", [](const Tensor& g) { return -g; }}});
  rules.primitive("aten::mul", {{"self: grad other", times}, {"other: grad self", times}});
  rules.primitive(
      "aten::true_divide",
      {{"self: grad other", over}, {"other: grad self other", [](const Tensor& g, const Tensor& a, const Tensor& b) {
                                      return minus_times(g, a / b / b);
                                    }}});
  rules.primitive("aten::reciprocal",
                  {{"self: grad result", [](const Tensor& g, const Tensor& y) { return minus_times(g, y * y); }}});
  rules.primitive("rush::multiply_add",
                  {{"self: grad scale", times}, {"scale: grad self", times}, {"shift: grad", unchanged}});
  rules.primitive(
      "aten::lerp",
      {{"self: grad weight", [](const Tensor& g, const Value& t) { return times(g, 1 - operand_like(t, g)); }},
       {"end: grad weight", times},
       {"weight: grad self end", [](const Tensor& g, const Tensor& a, const Tensor& b) { return times(g, b - a); }}});
  // Some exponents would save the result, which PyTorch lets a model overwrite.
  rules.composite("aten::pow",
                  {{"self: grad self exponent", of_base}, {"exponent: grad self exponent result", of_exponent}});
}

void define_choices(Rules& rules) {
  rules.primitive("aten::maximum", {{"self: grad self other", of_larger}, {"other: grad other self", of_larger}});
  rules.primitive("aten::minimum", {{"self: grad self other", of_smaller}, {"other: grad other self", of_smaller}});
  rules.primitive("aten::fmax", {{"self other: grad self other", [](const Tensor& g, const Tensor& a, const Tensor& b) {
                                    return split_by(ge(a, b) | ne(b, b), g);
                                  }}});
  rules.primitive("aten::fmin", {{"self other: grad self other", [](const Tensor& g, const Tensor& a, const Tensor& b) {
                                    return split_by(le(a, b) | ne(b, b), g);
                                  }}});
  rules.primitive("aten::where",
                  {{"self: grad condition", [](const Tensor& g, const Tensor& flags) { return where(flags, g, 0); }},
                   {"other: grad condition", [](const Tensor& g, const Tensor& flags) { return where(flags, 0, g); }}});
  rules.primitive("aten::clamp", {{"self: grad self min max", of_clamped},
                                  {"min: grad self min max",
                                   [](const Tensor& g, const Tensor& x, const Tensor& min, const Value& max) {
                                     return where(max.is_none() ? lt(x, min) : lt(x, min) & lt(min, max), g, 0);
                                   }},
                                  {"max: grad self min max",
                                   [](const Tensor& g, const Tensor& x, const Value& min, const Tensor& max) {
                                     return where(min.is_none() ? gt(x, max) : gt(x, max) | lt(max, min), g, 0);
                                   }}});
  rules.primitive(
      "aten::nan_to_num",
      {{"self: grad self", [](const Tensor& g, const Tensor& x) { return g * call("aten::isfinite", x); }}});
}

void define_signs(Rules& rules) {
  rules.primitive("aten::abs",
                  {{"self: grad self", [](const Tensor& g, const Tensor& x) { return g * call("aten::sgn", x); }}});
  rules.primitive("aten::sgn", {{"self: grad self", of_sign}});
  rules.primitive("aten::angle", {{"self: grad self", of_angle}});
  rules.primitive("rush::conjugate", {{"self: grad", conjugate}});
  rules.primitive("aten::copysign",
                  {{"self: grad self result",
                    [](const Tensor& g, const Tensor& x, const Tensor& y) { return g * quotient_or_zero(y, x); }},
                   {"other: grad", flat}});
}

void define_roundings(Rules& rules) {
  for (const char* name : {"aten::floor", "aten::ceil", "aten::trunc", "aten::round"}) {
    rules.primitive(name, {{"self: grad", flat}});
  }
  for (const auto& [rest, quotient] :
       {std::pair("aten::remainder", "aten::floor_divide"), {"aten::fmod", "rush::trunc_divide"}}) {
    const auto of_divisor = [quotient = quotient](const Tensor& g, const Value& a, const Tensor& b) {
      return -g * call(quotient, operand_like(a, g), b);
    };
    rules.primitive(rest, {{"self: grad", unchanged}, {"other: grad self other", of_divisor}});
    rules.primitive(quotient, {{"self: grad", flat}, {"other: grad", flat}});
  }
  rules.primitive("rush::fake_quantize", {{"self: grad self scale zero_point min max", of_fake_quantized}});
}

}  // namespace

void define_arithmetic_formulas(Rules& rules) {
  define_sums_and_products(rules);
  define_choices(rules);
  define_signs(rules);
  define_roundings(rules);
}

}  // namespace rush::autograd
