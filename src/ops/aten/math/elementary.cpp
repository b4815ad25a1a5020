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
  elementwise<Inexact>(step, common, OneAtATime{apply}, x);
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
    {"erf", nullptr, [](double x) { return std::erf(x); }, nullptr, Elementary::Erf, Unary::Erf},
    real("lgamma", []<typename T>(T x) -> T { return log_gamma(x); }),
    real("digamma", []<typename T>(T x) -> T { return digamma(x); }),
    real("i0", []<typename T>(T x) -> T { return bessel_i0(x); }),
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
    {"special_exp2", "exp2"},
    {"special_expm1", "expm1"},
    {"special_log1p", "log1p"},
    {"special_erf", "erf"},
    {"special_gammaln", "lgamma"},
    {"special_digamma", "digamma"},
    {"special_psi", "digamma"},
    {"special_i0", "i0"},
};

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

}  // namespace

void define_elementary(Definitions& ops) {
  for (const Function& function : kFunctions) {
    ops.primitive(fmt::format("aten::{}(Tensor self) -> Tensor", function.name),
                  [&function](Step& step, const Tensor& x) { prepare(step, function, x); });
  }
  ops.primitive("aten::atan2(Tensor self, Tensor|Scalar other) -> Tensor", prepare_angles);
  ops.primitive("aten::atan2(Scalar self, Tensor other) -> Tensor", prepare_angles);
  for (const auto& [name, original] : kAliases)
    ops.alias(fmt::format("aten::{}", name), fmt::format("aten::{}", original));
}

}  // namespace rush::ops
