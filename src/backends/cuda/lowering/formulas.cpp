#include "backends/cuda/lowering/formulas.h"

#include <algorithm>

#include "backends/cuda/lowering/lowering.h"
#include "ops/dispatch/promotion.h"

namespace rush::cuda {
namespace {

using enum Formula::Common;

constexpr std::string_view kGelu = "a / 2 * erfc(a * T(-0.70710678118654752))";
constexpr Formula kGeluTanh = {"gelu_tanh", 1,
                               "a / 2 * (1 + tanh(T(0.79788456080286536) * (a + T(0.044715) * a * a * a)))"};

// `floor(a / b)` would be one too many where the division rounds up to a whole number, as 1 / 0.1 does.
constexpr std::string_view kFlooredQuotient = R"([&] {
      if (b == 0) return a / b;
      const T rest = fmod(a, b), nearly_whole = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
      if (nearly_whole == 0) return copysign(T(0), a / b);
      return nearly_whole - floor(nearly_whole) > T(0.5) ? floor(nearly_whole) + 1 : floor(nearly_whole);
    }())";

constexpr std::string_view kIntegerPower = R"([&] {
      if (b < 0 && a != 1 && a != -1) return T(0);
      unsigned long long result = 1, base = a;
      for (unsigned long long bits = b; bits != 0; bits >>= 1, base *= base) result *= bits & 1 ? base : 1;
      return T(result);
    }())";

constexpr Formula kFormulas[] = {
    {"copy write", 1, "a"},
    {"add", 3, "a + c * b"},
    {"sub subtract", 3, "a - c * b"},
    {"rsub", 3, "b - c * a"},
    {"mul multiply", 2, "a * b"},
    {"true_divide", 2, "a / b"},
    {"multiply_add", 3, "a * b + c"},
    {"lerp", 3, "fabs(c) < T(0.5) ? a + c * (b - a) : b - (b - a) * (1 - c)", ""},
    {"reciprocal", 1, "1 / a"},
    {"pow", 2, "b == 0 ? T(1) : pow(a, b)", kIntegerPower},
    {"floor_divide", 2, kFlooredQuotient,
     "b == -1 ? -a : a / divisor(b) - (a % divisor(b) != 0 && (a < 0) != (b < 0))"},
    {"trunc_divide", 2, "trunc(a / b)", "b == -1 ? -a : a / divisor(b)"},
    {"fmod", 2, "fmod(a, b)", "b == -1 ? 0 : a % divisor(b)"},
    {"remainder", 2, "fmod(a, b) + (fmod(a, b) != 0 && (fmod(a, b) < 0) != (b < 0) ? b : T(-0.0))",
     "b == -1 ? 0 : a % divisor(b) + (a % divisor(b) != 0 && (a < 0) != (b < 0) ? b : 0)"},
    {"floor", 1, "floor(a)", "a"},
    {"ceil", 1, "ceil(a)", "a"},
    {"trunc fix", 1, "trunc(a)", "a"},
    {"round special_round", 1, "rint(a)", "a"},
    {"neg negative", 1, "-a"},
    {"abs absolute", 1, "fabs(a)", "a < 0 ? -a : a"},
    {"sgn", 1, "(a > 0) - (a < 0)"},
    {"copysign", 2, "copysign(a, b)"},

    {"maximum", 2, "larger(a, b)"},
    {"minimum", 2, "smaller(a, b)"},
    {"fmax", 2, "a < b || a != a ? b : a"},
    {"fmin", 2, "b < a || a != a ? b : a"},
    {"clamp clip", 3, "smaller(larger(a, has_b ? b : lowest<T>()), has_c ? c : highest<T>())"},
    {"where", 3, "a != 0 ? b : c"},
    {"threshold", 3, "a <= b ? c : a"},
    {"gate", 4, "(has_c && a <= c) || (has_d && a >= d) ? T(0) : b"},

    {"eq", 2, "a == b", "a == b", Promoted},
    {"ne not_equal", 2, "a != b", "a != b", Promoted},
    {"lt less", 2, "a < b", "a < b", Promoted},
    {"le less_equal", 2, "a <= b", "a <= b", Promoted},
    {"gt greater", 2, "a > b", "a > b", Promoted},
    {"ge greater_equal", 2, "a >= b", "a >= b", Promoted},
    {"isnan", 1, "a != a", "false", Promoted},
    {"isinf", 1, "fabs(a) == infinity()", "false", Promoted},
    {"isfinite", 1, "fabs(a) < infinity()", "true", Promoted},
    {"signbit", 1, "copysign(T(1), a) < 0", "a < 0", Promoted},
    {"logical_and", 2, "", "a & b", Bool},
    {"logical_or", 2, "", "a | b", Bool},
    {"logical_xor", 2, "", "a ^ b", Bool},
    {"bitwise_and __and__", 2, "", "a & b"},
    {"bitwise_or __or__", 2, "", "a | b"},
    {"bitwise_xor __xor__", 2, "", "a ^ b"},
    {"bitwise_not", 1, "", "kSame<Result, bool> ? a ^ 1 : ~a"},
    {"bitwise_left_shift __lshift__", 2, "", "b < 0 || b > 63 ? 0 : a << b"},
    {"bitwise_right_shift __rshift__", 2, "", "a >> (b < 0 || b > 63 ? 63 : b)"},

    {"sqrt", 1, "sqrt(a)"},
    {"rsqrt", 1, "1 / sqrt(a)"},
    {"exp", 1, "exp(a)"},
    {"exp2 special_exp2", 1, "exp2(a)"},
    {"expm1 special_expm1", 1, "expm1(a)"},
    {"log", 1, "log(a)"},
    {"log2", 1, "log2(a)"},
    {"log10", 1, "log10(a)"},
    {"log1p special_log1p", 1, "log1p(a)"},
    {"sin", 1, "sin(a)"},
    {"cos", 1, "cos(a)"},
    {"tan", 1, "tan(a)"},
    {"asin arcsin", 1, "asin(a)"},
    {"acos arccos", 1, "acos(a)"},
    {"atan arctan", 1, "atan(a)"},
    {"atan2 arctan2", 2, "atan2(a, b)"},
    {"hypot", 2, "hypot(a, b)"},
    {"sinh", 1, "sinh(a)"},
    {"cosh", 1, "cosh(a)"},
    {"tanh", 1, "tanh(a)"},
    {"asinh arcsinh", 1, "asinh(a)"},
    {"acosh arccosh", 1, "acosh(a)"},
    {"atanh arctanh", 1, "atanh(a)"},
    {"sinc special_sinc", 1, "a == 0 ? T(1) : sin(T(3.141592653589793) * a) / (T(3.141592653589793) * a)"},
    {"erf special_erf", 1, "erf(a)"},
    {"erfc special_erfc", 1, "erfc(a)"},
    {"special_ndtr", 1, "erfc(a * T(-0.70710678118654752)) / 2"},
    {"lgamma special_gammaln", 1, "lgamma(a)"},
    {"rad2deg", 1, "a * T(57.295779513082321)"},
    {"deg2rad", 1, "a * T(0.017453292519943295)"},
    {"logaddexp", 2, "a == b ? a + T(0.69314718055994531) : larger(a, b) + log1p(exp(-fabs(a - b)))"},
    {"xlogy special_xlogy", 2, "a == 0 && b == b ? T(0) : a * log(b)"},

    {"relu", 1, "larger(a, T(0))"},
    {"leaky_relu _prelu_kernel", 2, "a > 0 ? a : a * b"},
    {"elu", 4, "a > 0 ? a * c : expm1(a * d) * (b * c)"},
    {"sigmoid special_expit", 1, "sigmoid(a)"},
    {"log_sigmoid", 1, "smaller(a, T(0)) - log1p(exp(-fabs(a)))"},
    {"silu", 1, "a / (1 + exp(-a))"},
    {"mish", 1, "a * tanh(log1p(exp(a)))"},
    {"softplus", 3, "a * b > c ? a : log1p(exp(a * b)) / b"},
    {"gelu", 1, kGelu},
    {"hardsigmoid", 1, "smaller(larger(a + 3, T(0)), T(6)) / 6"},
    {"hardswish", 1, "a * (smaller(larger(a + 3, T(0)), T(6)) / 6)"},
};

const Formula* formula_named(const Instruction& instruction) {
  if (instruction.is("aten::gelu") && instruction["approximate"].string() == "tanh") return &kGeluTanh;
  if (is_among(instruction, "round special_round") && instruction.args.size() > 1) return nullptr;
  const auto* found =
      std::ranges::find_if(kFormulas, [&](const Formula& formula) { return is_among(instruction, formula.names); });
  return found == std::end(kFormulas) ? nullptr : found;
}

}  // namespace

const Formula* find_formula(const Instruction& instruction) {
  const Formula* formula = formula_named(instruction);
  return formula != nullptr && !expression_of(instruction).empty() ? formula : nullptr;
}

std::span<const Value> operands_of(const Instruction& instruction) {
  return std::span(instruction.args).subspan(instruction.is_update() ? 1 : 0, formula_named(instruction)->arity);
}

DType common_dtype(const Instruction& instruction) {
  switch (formula_named(instruction)->common) {
    case Promoted:
      return ops::result_type(operands_of(instruction));
    case Bool:
      return DType::Bool;
    case Result:
      break;
  }
  return instruction.results[0].dtype();
}

std::string_view expression_of(const Instruction& instruction) {
  const Formula& formula = *formula_named(instruction);
  return ops::compute_dtype(common_dtype(instruction)) == DType::Int64 ? formula.on_integers : formula.on_floats;
}

bool may_fail(const Instruction& instruction) {
  return expression_of(instruction).find("divisor") != std::string_view::npos;
}

std::string_view expression_of(kernels::Unary function) {
  using enum kernels::Unary;
  constexpr std::pair<kernels::Unary, std::string_view> kAlike[] = {{LeakyRelu, "leaky_relu"},
                                                                    {Sigmoid, "sigmoid"},
                                                                    {Tanh, "tanh"},
                                                                    {Silu, "silu"},
                                                                    {Gelu, "gelu"},
                                                                    {HardSigmoid, "hardsigmoid"},
                                                                    {HardSwish, "hardswish"},
                                                                    {Exp, "exp"},
                                                                    {Log, "log"},
                                                                    {Sin, "sin"},
                                                                    {Cos, "cos"},
                                                                    {Erf, "erf"},
                                                                    {Sqrt, "sqrt"},
                                                                    {Rsqrt, "rsqrt"},
                                                                    {Abs, "abs"},
                                                                    {Negate, "neg"},
                                                                    {Mish, "mish"},
                                                                    {Softplus, "softplus"}};
  for (const auto& [candidate, name] : kAlike) {
    const auto is_named = [&name = name](const Formula& formula) {
      return formula.names.substr(0, formula.names.find(' ')) == name;
    };
    if (candidate == function) return std::ranges::find_if(kFormulas, is_named)->on_floats;
  }
  return function == Clamp      ? "smaller(larger(a, b), c)"
         : function == Elu      ? "a > 0 ? a * c : expm1(a) * b"
         : function == GeluTanh ? kGeluTanh.on_floats
                                : "a";
}

}  // namespace rush::cuda
