// Functions that are a short formula, with at most one elementary function in it. Their results are floating.

#include <numbers>

#include "ops/aten/math/element_functions.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/stages.h"

namespace rush::ops {
namespace {

using kernels::Elementary;
using std::numbers::pi_v;

/// `c0 + c1 x + c2 x^2 + ...`
template <typename T>
T horner(T x, float c0, auto... later) {
  if constexpr (sizeof...(later) == 0) {
    return c0;
  } else {
    return c0 + x * horner(x, later...);
  }
}

/// Up to this, `exp(-x)` is a normal number, and so is left to the vector kernel.
template <typename T>
constexpr T kLargestDecay = sizeof(T) == sizeof(float) ? 87 : 706;

/// `factor * erfc(slope * x)`.
void prepare_erfc(Step& step, const Tensor& x, double slope, double factor) {
  const DType common = inexact(x.dtype());
  if (compute_dtype(common) != DType::Float32)
    return elementwise<Types<double>>(step, common, OneAtATime{[=](double a) { return factor * std::erfc(slope * a); }},
                                      x);
  // Half of the exponent is taken, so that the result may be a denormal number. Beyond 10.2 it is zero.
  const auto size = [=](float a) { return smaller(std::abs(slope * a), 10.2); };
  const auto half_exponent = [=](float a) { return static_cast<float>(size(a) * size(a) / -2); };
  const auto finish = [=, sign = static_cast<float>(slope), whole = static_cast<float>(factor)](float a, float root) {
    const auto lost = static_cast<float>(size(a) * size(a) + 2.0 * half_exponent(a));  // In rounding the exponent.
    const auto s = static_cast<float>(size(a));
    // `erfc(s) exp(s^2) (s + 2)` is nearly a polynomial in this quotient.
    const float scaled = horner((s - 2) / (s + 2), 1.0215827f, -0.68716097f, 0.27947167f, -0.03643554f, -0.02150421f,
                                0.0064332657f, 0.003047002f, -0.00072189845f, -0.000532836f, -5.051386e-05f);
    const float tail = a == 0 ? 1 : scaled * (1 - lost) / (s + 2) * root * root;
    return whole * (sign * a < 0 ? 2 - tail : tail);
  };
  staged<Types<float>>(step, common, half_exponent, Elementary::Exp, finish, x);
}

/// `erfinv(y) / y` to about 3e-7, given `w = -log(1 - y^2)`, which is at most 16.
template <typename T>
T inverse_erf_ratio(T w) {
  const T middle = horner(w - T(2.5), 1.5014094f, 0.24664074f, -0.004177679f, -0.0012537298f, 0.00021857738f,
                          -4.3896343e-06f, -3.5222365e-06f, 3.4307342e-07f, 2.7989556e-08f);
  const T tail = horner(std::sqrt(std::abs(w)) - 3, 2.8329773f, 1.0016778f, 0.009422852f, -0.0076740286f, 0.005847765f,
                        -0.0035010404f, 0.0010946224f, -6.093259e-05f);
  return w < 5 ? middle : tail;
}

/// Each step of Halley's method triples the digits.
double inverse_erf(double y) {
  const double size = std::abs(y);
  if (!(size < 1)) return size == 1 ? y * HUGE_VAL : NAN;
  const double w = -std::log((1 - size) * (1 + size));
  const bool is_near = w <= 16;
  double x = is_near ? size * inverse_erf_ratio(w) : std::sqrt(w - std::log(4 * pi_v<double> * w) / 2 + std::log(4));
  for (int i = 0; i < (is_near ? 1 : 3); ++i) {
    const double error = size < 0.5 ? std::erf(x) - size : (1 - size) - std::erfc(x);
    x -= error / (2 * std::numbers::inv_sqrtpi * std::exp(-x * x) + x * error);
  }
  return std::copysign(x, y);
}

void prepare_inverse_erf(Step& step, const Tensor& x) {
  const DType common = inexact(x.dtype());
  if (compute_dtype(common) != DType::Float32)
    return elementwise<Types<double>>(step, common, OneAtATime{[](double y) { return inverse_erf(y); }}, x);
  const auto finish = [](float y, float logarithm) {
    return y * (std::abs(y) == 1 ? HUGE_VALF : inverse_erf_ratio(-logarithm));
  };
  staged<Types<float>>(step, common, [](float y) { return (1 - y) * (1 + y); }, Elementary::Log, finish, x);
}

void prepare_sinc(Step& step, const Tensor& x) {
  const auto finish = []<typename T>(T a, T sine) { return a == T(0) ? T(1) : sine / (T(pi_v<double>) * a); };
  if (is_complex(x.dtype()))
    return elementwise<Types<Complex>>(
        step, x.dtype(), [=](Complex z) { return finish(z, std::sin(pi_v<double> * z)); }, x);
  staged<Floats>(step, inexact(x.dtype()), []<typename T>(T a) { return pi_v<T> * a; }, Elementary::Sin, finish, x);
}

void prepare_entropy(Step& step, const Tensor& x) {
  const auto finish = []<typename T>(T a, T logarithm) {
    return a == 0 ? T(0) : a < 0 ? T(-HUGE_VAL) : -a * logarithm;
  };
  staged<Floats>(
      step, inexact(x.dtype()), []<typename T>(T a) { return a <= 0 ? T(1) : a; }, Elementary::Log, finish, x);
}

void prepare_logit(Step& step, const Tensor& x, std::optional<double> eps) {
  const auto odds = [margin = eps.value_or(-1)]<typename T>(T p) {
    const T low = margin < 0 ? -HUGE_VAL : margin;
    const T high = 1 - low;
    p = p < low ? low : p > high ? high : p;
    return p / (1 - p);
  };
  staged<Floats>(step, inexact(x.dtype()), odds, Elementary::Log, [](auto /*p*/, auto y) { return y; }, x);
}

void prepare_scaling(Step& step, const Tensor& x, double factor) {
  elementwise<Floats>(step, inexact(x.dtype()), [factor]<typename T>(T a) { return a * T(factor); }, x);
}

/// Where the squares would leave the range of float64, the sides are scaled by a power of two.
void prepare_hypot(Step& step, const Value& a, const Value& b) {
  const auto hypot = []<typename T>(T p, T q) {
    const double longer = std::max(std::abs(p), std::abs(q));
    const double scale = sizeof(T) == sizeof(float) ? 1 : longer > 0x1p500 ? 0x1p-600 : longer < 0x1p-500 ? 0x1p600 : 1;
    const T length = std::sqrt(p * scale * (p * scale) + q * scale * (q * scale)) / scale;
    return std::abs(p) == T(HUGE_VAL) ? T(HUGE_VAL) : std::abs(q) == T(HUGE_VAL) ? T(HUGE_VAL) : length;
  };
  elementwise<Floats>(step, inexact(result_type({a, b})), hypot, a, b);
}

/// In the base whose natural logarithm is `unit`.
void prepare_log_of_sum(Step& step, const Value& a, const Value& b, double unit) {
  const DType common = inexact(result_type({a, b}));
  if (is_complex(common) && unit == 1)
    return elementwise<Types<Complex>>(step, common, [](Complex x, Complex y) { return log_add_exp(x, y); }, a, b);
  const auto gap = [unit]<typename T>(T x, T y) { return x == y ? T(0) : std::abs(x - y) * T(unit); };
  const auto bounded_gap = [gap]<typename T>(T x, T y) { return smaller(gap(x, y), kLargestDecay<T>); };
  const auto finish = [gap, unit]<typename T>(T x, T y, T log_share) {
    return (x < y ? y : x) - (gap(x, y) > kLargestDecay<T> ? T(0) : log_share / T(unit));
  };
  staged<Floats>(step, common, bounded_gap, Elementary::LogSigmoid, finish, a, b);
}

/// `a * logarithm(b)`, which is 0 where `a` is, unless `b` is NaN.
void prepare_weighted_log(Step& step, const Value& a, const Value& b, Elementary logarithm) {
  const auto argument = []<typename T>(T x, T y) { return x == 0 && !is_nan(y) ? T(1) : y; };
  const auto finish = []<typename T>(T x, T y, T log) { return x == 0 && !is_nan(y) ? T(0) : x * log; };
  staged<Floats>(step, inexact(result_type({a, b})), argument, logarithm, finish, a, b);
}

}  // namespace

void define_formulas(Definitions& ops) {
  const auto unary = [&](std::string_view name, void (*prepare)(Step&, const Tensor&)) {
    ops.primitive(fmt::format("aten::{}(Tensor self) -> Tensor", name), prepare);
  };
  unary("erfc", [](Step& step, const Tensor& x) { prepare_erfc(step, x, 1, 1); });
  unary("special_ndtr", [](Step& step, const Tensor& x) { prepare_erfc(step, x, -std::numbers::sqrt2 / 2, 0.5); });
  unary("erfinv", prepare_inverse_erf);
  unary("sinc", prepare_sinc);
  unary("special_entr", prepare_entropy);
  unary("rad2deg", [](Step& step, const Tensor& x) { prepare_scaling(step, x, 180 / pi_v<double>); });
  unary("deg2rad", [](Step& step, const Tensor& x) { prepare_scaling(step, x, pi_v<double> / 180); });
  ops.primitive("aten::logit(Tensor self, float? eps=None) -> Tensor", prepare_logit);

  const auto binary = [&](std::string_view name, void (*prepare)(Step&, const Value&, const Value&)) {
    ops.primitive(fmt::format("aten::{}(Tensor self, Tensor|Scalar other) -> Tensor", name), prepare);
    ops.primitive(fmt::format("aten::{}(Scalar self, Tensor other) -> Tensor", name), prepare);
  };
  binary("hypot", prepare_hypot);
  binary("logaddexp", [](Step& step, const Value& a, const Value& b) { prepare_log_of_sum(step, a, b, 1); });
  binary("logaddexp2",
         [](Step& step, const Value& a, const Value& b) { prepare_log_of_sum(step, a, b, std::numbers::ln2); });
  binary("xlogy",
         [](Step& step, const Value& a, const Value& b) { prepare_weighted_log(step, a, b, Elementary::Log); });
  binary("special_xlog1py",
         [](Step& step, const Value& a, const Value& b) { prepare_weighted_log(step, a, b, Elementary::Log1p); });

  for (const char* name : {"erfc", "erfinv", "logit", "sinc", "xlogy"})
    ops.alias(fmt::format("aten::special_{}", name), fmt::format("aten::{}", name));
}

}  // namespace rush::ops
