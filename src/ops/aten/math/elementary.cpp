// Functions whose results are floating or complex, whatever their arguments are.

#include <numbers>

#include "ops/aten/math/element_functions.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/elementwise.h"

namespace rush::ops {
namespace {

using kernels::Elementary;
using kernels::Unary;
using std::numbers::ln2;
using std::numbers::pi;

/// A function of one argument. Pointers let all of them share one loop, and cost little beside a call to libm.
struct Function {
  std::string_view name;
  float (*on_float)(float);
  double (*on_double)(double);
  Complex (*on_complex)(Complex);
  std::optional<Elementary> vector;
  std::optional<Unary> activation;  ///< Its float32 form, if a product can apply that.
};

constexpr Function analytic(std::string_view name, Elementary vector, auto function,
                            std::optional<Unary> activation = {}) {
  return {name, function, function, function, vector, activation};
}

constexpr Function with_complex(std::string_view name, Elementary vector, auto function,
                                Complex (*on_complex)(Complex)) {
  return {name, function, function, on_complex, vector};
}

constexpr Function real(std::string_view name, auto function) { return {name, function, function, nullptr}; }

void prepare(Step& step, const Function& function, const Tensor& x) {
  const DType common = inexact(x.dtype());
  check<UnsupportedError>(!is_complex(common) || function.on_complex != nullptr, "{} tensors are unsupported", common);
  if (function.activation && compute_dtype(common) == DType::Float32)
    return vectorised(step, common, {*function.activation}, x);
  if (function.vector && !is_complex(common))
    return vectorised(step, common, *function.vector, function.on_float, function.on_double, x);
  const auto apply = [pointers = std::tuple(function.on_float, function.on_double, function.on_complex)]<typename T>(
                         T a) { return std::get<T (*)(T)>(pointers)(a); };
  elementwise<Inexact>(step, common, apply, x);
}

/// Winitzki's approximation, good to two digits, and then Halley's method, each step of which triples that.
double inverse_erf(double y) {
  const double size = std::abs(y);
  if (!(size < 1)) return size == 1 ? y * HUGE_VAL : NAN;
  constexpr double kShape = 0.147;
  const double log_rest = std::log1p(-size) + std::log1p(size);
  const double middle = 2 / (pi * kShape) + log_rest / 2;
  double x = size < 1e-3 ? size : std::sqrt(std::sqrt(middle * middle - log_rest / kShape) - middle);
  for (int i = 0; i < 3; ++i) {
    const double error = size < 0.5 ? std::erf(x) - size : (1 - size) - std::erfc(x);
    x -= error / (2 * std::numbers::inv_sqrtpi * std::exp(-x * x) + x * error);
  }
  return std::copysign(x, y);
}

/// The recurrence up to 10, and from there the asymptotic series.
double digamma(double x) {
  if (x == 0) return std::copysign(HUGE_VAL, -x);
  if (x < 0) return x == std::trunc(x) ? NAN : digamma(1 - x) - pi / std::tan(pi * (x - std::trunc(x)));
  double sum = 0;
  while (x < 10) sum -= 1 / x++;
  double series = 0;
  for (const double term : {1. / 12, -691. / 32760, 1. / 132, -1. / 240, 1. / 252, -1. / 120, 1. / 12}) {
    series = (series + term) / (x * x);
  }
  return sum + std::log(x) - 0.5 / x - series;
}

Complex complex_expm1(Complex z) {
  const double half_sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
          std::exp(z.real()) * std::sin(z.imag())};
}

constexpr auto sinc_of = []<typename T>(T x) { return x == T(0) ? T(1) : std::sin(T(pi) * x) / (T(pi) * x); };

// clang-format off
constexpr Function kFunctions[] = {
    analytic("sqrt", Elementary::Sqrt, [](auto x) { return std::sqrt(x); }, Unary::Sqrt),
    analytic("rsqrt", Elementary::Rsqrt, []<typename T>(T x) { return T(1) / std::sqrt(x); }, Unary::Rsqrt),
    analytic("exp", Elementary::Exp, [](auto x) { return std::exp(x); }, Unary::Exp),
    analytic("log", Elementary::Log, [](auto x) { return std::log(x); }, Unary::Log),
    analytic("sin", Elementary::Sin, [](auto x) { return std::sin(x); }, Unary::Sin),
    analytic("cos", Elementary::Cos, [](auto x) { return std::cos(x); }, Unary::Cos),
    analytic("tanh", Elementary::Tanh, [](auto x) { return std::tanh(x); }, Unary::Tanh),
    analytic("sigmoid", Elementary::Sigmoid, []<typename T>(T x) { return T(1) / (T(1) + std::exp(-x)); },
             Unary::Sigmoid),
    analytic("log10", Elementary::Log10, [](auto x) { return std::log10(x); }),
    analytic("tan", Elementary::Tan, [](auto x) { return std::tan(x); }),
    analytic("asin", Elementary::Asin, [](auto x) { return std::asin(x); }),
    analytic("acos", Elementary::Acos, [](auto x) { return std::acos(x); }),
    analytic("atan", Elementary::Atan, [](auto x) { return std::atan(x); }),
    analytic("sinh", Elementary::Sinh, [](auto x) { return std::sinh(x); }),
    analytic("cosh", Elementary::Cosh, [](auto x) { return std::cosh(x); }),
    analytic("asinh", Elementary::Asinh, [](auto x) { return std::asinh(x); }),
    analytic("acosh", Elementary::Acosh, [](auto x) { return std::acosh(x); }),
    analytic("atanh", Elementary::Atanh, [](auto x) { return std::atanh(x); }),
    with_complex("exp2", Elementary::Exp2, [](auto x) { return std::exp2(x); },
                 [](Complex z) { return std::exp(z * ln2); }),
    with_complex("log2", Elementary::Log2, [](auto x) { return std::log2(x); },
                 [](Complex z) { return std::log(z) / ln2; }),
    with_complex("expm1", Elementary::Expm1, [](auto x) { return std::expm1(x); }, complex_expm1),
    with_complex("log1p", Elementary::Log1p, [](auto x) { return std::log1p(x); }, complex_log1p),
    {"sinc", sinc_of, sinc_of, sinc_of},
    {"erf", nullptr, [](double x) { return std::erf(x); }, nullptr, Elementary::Erf, Unary::Erf},
    real("erfc", [](auto x) { return std::erfc(x); }),
    real("erfinv", []<typename T>(T x) -> T { return inverse_erf(x); }),
    real("lgamma", []<typename T>(T x) -> T { return log_gamma(x); }),
    real("digamma", []<typename T>(T x) -> T { return digamma(x); }),
    real("i0", []<typename T>(T x) -> T { return bessel_i0(x); }),
    real("special_ndtr", []<typename T>(T x) { return std::erfc(-x / std::numbers::sqrt2_v<T>) / 2; }),
    real("special_entr", []<typename T>(T x) -> T { return x == 0 ? 0 : x < 0 ? -HUGE_VAL : -x * std::log(x); }),
    real("rad2deg", []<typename T>(T x) { return x * T(180 / pi); }),
    real("deg2rad", []<typename T>(T x) { return x * T(pi / 180); }),
};
// clang-format on

constexpr std::pair<std::string_view, std::string_view> kAliases[] = {
    {"arcsin", "asin"},
    {"arccos", "acos"},
    {"arctan", "atan"},
    {"arctan2", "atan2"},
    {"arcsinh", "asinh"},
    {"arccosh", "acosh"},
    {"arctanh", "atanh"},
    {"special_expit", "sigmoid"},
    {"special_logit", "logit"},
    {"special_exp2", "exp2"},
    {"special_expm1", "expm1"},
    {"special_log1p", "log1p"},
    {"special_sinc", "sinc"},
    {"special_erf", "erf"},
    {"special_erfc", "erfc"},
    {"special_erfinv", "erfinv"},
    {"special_gammaln", "lgamma"},
    {"special_digamma", "digamma"},
    {"special_psi", "digamma"},
    {"special_xlogy", "xlogy"},
    {"special_i0", "i0"},
};

void define_binary(Definitions& ops, std::string_view name, double (*function)(double, double)) {
  const auto prepare_binary = [function](Step& step, const Value& a, const Value& b) {
    const auto apply = [function]<typename T>(T x, T y) -> T { return function(x, y); };
    elementwise<Floats>(step, inexact(result_type({a, b})), apply, a, b);
  };
  ops.primitive(fmt::format("aten::{}(Tensor self, Tensor|Scalar other) -> Tensor", name), prepare_binary);
  ops.primitive(fmt::format("aten::{}(Scalar self, Tensor other) -> Tensor", name), prepare_binary);
}

void prepare_angles(Step& step, const Value& y, const Value& x) {
  const DType common = inexact(result_type({y, x}));
  const Value operands[] = {y, x};
  map_rows(step, common, operands, Floats::visit(common, [&]<typename T>() -> RowFunction {
             return {dtype_of<T>(), 8, [](const Lane* lanes, void* out, int64_t count) {
                       T copies[2][kBlock];
                       const BlockReader<T> rises(lanes[0], copies[0]);
                       const BlockReader<T> runs(lanes[1], copies[1]);
                       const int64_t most = lanes[0].repeated || lanes[1].repeated ? kBlock : count;
                       for (int64_t i = 0; i < count; i += most)
                         kernels::angles(rises.at(i), runs.at(i), static_cast<T*>(out) + i, std::min(most, count - i));
                     }};
           }));
}

void prepare_logit(Step& step, const Tensor& x, std::optional<double> eps) {
  const auto logit = [margin = eps.value_or(-1)]<typename T>(T p) {
    const T low = margin;
    if (margin >= 0) p = p < low ? low : p > 1 - low ? 1 - low : p;
    return std::log(p / (1 - p));
  };
  elementwise<Floats>(step, inexact(x.dtype()), logit, x);
}

}  // namespace

void define_elementary(Definitions& ops) {
  for (const Function& function : kFunctions) {
    ops.primitive(fmt::format("aten::{}(Tensor self) -> Tensor", function.name),
                  [&function](Step& step, const Tensor& x) { prepare(step, function, x); });
  }
  ops.primitive("aten::logit(Tensor self, float? eps=None) -> Tensor", prepare_logit);
  ops.primitive("aten::atan2(Tensor self, Tensor|Scalar other) -> Tensor", prepare_angles);
  ops.primitive("aten::atan2(Scalar self, Tensor other) -> Tensor", prepare_angles);
  define_binary(ops, "hypot", [](double a, double b) { return std::hypot(a, b); });
  for (const char* parameters : {"Tensor self, Tensor|Scalar other", "Scalar self, Tensor other"}) {
    ops.primitive(fmt::format("aten::logaddexp({}) -> Tensor", parameters),
                  [](Step& step, const Value& a, const Value& b) {
                    const auto add = []<typename T>(T x, T y) -> T { return log_add_exp(x, y); };
                    elementwise<Inexact>(step, inexact(result_type({a, b})), add, a, b);
                  });
  }
  define_binary(ops, "logaddexp2", [](double a, double b) { return log_add_exp(a * ln2, b * ln2) / ln2; });
  define_binary(ops, "xlogy", [](double x, double y) { return x == 0 && !std::isnan(y) ? 0 : x * std::log(y); });
  define_binary(ops, "special_xlog1py",
                [](double x, double y) { return x == 0 && !std::isnan(y) ? 0 : x * std::log1p(y); });
  for (const auto& [name, original] : kAliases)
    ops.alias(fmt::format("aten::{}", name), fmt::format("aten::{}", original));
}

}  // namespace rush::ops
