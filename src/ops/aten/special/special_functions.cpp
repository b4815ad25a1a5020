// The functions of mathematical physics and statistics. All are computed in double precision, most by Eigen.

#include <cmath>
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

#include "ops/aten/math/element_functions.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/elementwise.h"

namespace rush::ops {
namespace {

namespace cephes = Eigen::numext;
using std::numbers::inv_sqrtpi;
using std::numbers::pi;
using std::numbers::sqrt2;

/// `exp(x^2) erfc(x)`. Before `erfc` underflows, the asymptotic series has become exact.
double scaled_erfc(double x) {
  if (!(x > 25)) return std::exp(x * x) * std::erfc(x);
  double series = 1;
  for (int odd = 13; odd > 0; odd -= 2) series = 1 - series * odd / (2 * x * x);
  return series * inv_sqrtpi / x;
}

double log_normal_cdf(double x) {
  const double t = x / sqrt2;
  return x < -1 ? std::log(scaled_erfc(-t) / 2) - t * t : std::log1p(-std::erfc(t) / 2);
}

/// DLMF 9.4.1. The terms cancel, which the extra digits make up for.
double airy_near_zero(long double x) {
  long double even = 0.355028053887817239260L;
  long double odd = -0.258819403792806798405L * x;
  long double total = even + odd;
  for (int k = 3; k < 150; k += 3) {
    even *= x * x * x / (k * (k - 1));
    odd *= x * x * x / (k * (k + 1));
    total += even + odd;
  }
  return static_cast<double>(total);
}

/// Far from zero, the expansions DLMF 9.7.5 and 9.7.9, up to about their smallest term.
double airy(double x) {
  if (!std::isfinite(x)) return NAN;
  if (x > -8.5 && x < 6.3) return airy_near_zero(x);
  const double zeta = 2 * std::pow(std::abs(x), 1.5) / 3;
  const Complex exponent = x > 0 ? Complex(zeta, 0) : Complex(0, zeta);
  Complex series = 1;
  for (int k = 20; k > 0; --k) series = 1.0 - series / exponent * ((6 * k - 5) * (6 * k - 1) / (72.0 * k));
  const Complex wave = x > 0 ? std::exp(-zeta) / 2 : std::exp(Complex(0, pi / 4 - zeta));
  return (wave * series).real() * inv_sqrtpi / std::pow(std::abs(x), 0.25);
}

double hurwitz_zeta(double s, double q) {
  if (s > 1 && q <= 0 && q == std::floor(q)) return HUGE_VAL;
  check<UnsupportedError>(!(s > 1 && q < -1e6), "arguments as far below zero as {} are unsupported", q);
  return cephes::zeta(s, q);
}

/// For orders from 1 on.
double polygamma(int64_t order, double x) {
  // At a pole, the sine below would be its own rounding error, and not zero.
  if (order == 1 && x <= 0 && x == std::floor(x) && std::isfinite(x)) return INFINITY;
  if (order == 1 && x < 0.5) return std::pow(pi / std::sin(pi * x), 2) - hurwitz_zeta(2, 1 - x);
  const double s = static_cast<double>(order) + 1;
  return (order % 2 == 1 ? 1 : -1) * std::exp(log_gamma(s)) * hurwitz_zeta(s, x);
}

/// The regularised incomplete gamma function below `x`, or above it.
template <bool kUpper>
double incomplete_gamma(double a, double x) {
  const auto from_lower = [](double lower) { return kUpper ? 1 - lower : lower; };
  if (a < 0 || x < 0) return NAN;
  if (a == 0) return x > 0 ? from_lower(1) : NAN;
  if (std::isinf(x)) return std::isinf(a) ? NAN : from_lower(1);
  if (x == 0 || std::isinf(a)) return from_lower(0);
  if (a < 2e4) return kUpper ? cephes::igammac(a, x) : cephes::igamma(a, x);
  // Eigen would cut its series short. This is Temme's expansion, DLMF 8.12.
  const double excess = (x - a) / a;
  if (std::abs(excess) > 0.5) return from_lower(excess > 0 ? 1 : 0);
  const double eta = std::copysign(std::sqrt(2 * (excess - std::log1p(excess))), excess);
  const double first = -1. / 3 + eta * (1. / 12 + eta * (-2. / 135 + eta * (1. / 864 + eta / 2835)));
  const double second = -1. / 540 + eta * (-1. / 288 + eta / 378);
  const double rest = std::exp(-a * eta * eta / 2) / std::sqrt(2 * pi * a) * (first + second / a);
  const double sign = kUpper ? 1 : -1;
  return std::erfc(sign * eta * std::sqrt(a / 2)) / 2 + sign * rest;
}

/// How a gamma variate `x` moves with its shape when its quantile stays the same.
double gamma_sample_slope(double shape, double x) {
  if (!(shape > 2000)) return cephes::gamma_sample_der_alpha(shape, x);
  const double excess = (x - shape) / shape;
  return (excess == 0 ? 1 : (1 + excess) * std::log1p(excess) / excess) + 1 / (6 * shape);
}

/// For the Bessel functions of the second kind, which aren't real below zero.
template <double (*kFunction)(const double&)>
double from_zero_on(double x) {
  return x > 0 ? kFunction(x) : x == 0 ? HUGE_VAL : NAN;
}

struct Special {
  std::string_view name;
  std::string_view parameter;
  double (*function)(double);
};

constexpr Special kSpecials[] = {
    {"erfcx", "self", scaled_erfc},
    {"log_ndtr", "self", log_normal_cdf},
    {"ndtri", "self",
     [](double p) {
       return p == 0 ? -HUGE_VAL : p == 1 ? HUGE_VAL : p > 0 && p < 1 ? cephes::ndtri(p) : NAN;
     }},
    {"airy_ai", "x", airy},
    {"bessel_j0", "self", [](double x) { return j0(x); }},
    {"bessel_j1", "self", [](double x) { return j1(x); }},
    {"bessel_y0", "self", [](double x) { return y0(x); }},
    {"bessel_y1", "self", [](double x) { return y1(x); }},
    {"spherical_bessel_j0", "x", [](double x) { return x == 0          ? 1
                                                       : std::isinf(x) ? 0
                                                                       : std::sin(x) / x; }},
    {"i0e", "self", [](double x) { return cephes::bessel_i0e(x); }},
    {"i1", "self", [](double x) { return cephes::bessel_i1(x); }},
    {"i1e", "self", [](double x) { return cephes::bessel_i1e(x); }},
    {"modified_bessel_i0", "self", bessel_i0},
    {"modified_bessel_i1", "self", [](double x) { return cephes::bessel_i1(x); }},
    {"modified_bessel_k0", "self", from_zero_on<cephes::bessel_k0<double>>},
    {"modified_bessel_k1", "self", from_zero_on<cephes::bessel_k1<double>>},
    {"scaled_modified_bessel_k0", "x", from_zero_on<cephes::bessel_k0e<double>>},
    {"scaled_modified_bessel_k1", "x", from_zero_on<cephes::bessel_k1e<double>>},
};

template <typename Function, typename... Operands>
void in_double(Step& step, Function function, const Operands&... operands) {
  const auto apply = [function]<typename T>(T x, auto... rest) -> T { return function(x, rest...); };
  elementwise<Floats>(step, inexact(result_type({operands...})), OneAtATime{apply}, operands...);
}

void define_special_binary(Definitions& ops, std::string_view schema, double (*function)(double, double)) {
  ops.primitive(schema, [function](Step& step, const Value& a, const Value& b) { in_double(step, function, a, b); });
}

Tensor multivariate_log_gamma(const Tensor& input, int64_t p) {
  check(p >= 1, "p must be at least 1, but it is {}", p);
  const DType dtype = inexact(input.dtype());
  const Tensor terms = call("aten::lgamma", unsqueeze(to(input, dtype), -1) - arange(p, dtype) / 2);
  return sum(terms, {-1}) + static_cast<double>(p) * (p - 1) / 4 * std::log(pi);
}

}  // namespace

void define_special_functions(Definitions& ops) {
  for (const Special& special : kSpecials) {
    ops.primitive(fmt::format("aten::special_{}(Tensor {}) -> Tensor", special.name, special.parameter),
                  [&special](Step& step, const Tensor& x) { in_double(step, special.function, x); });
  }
  define_special_binary(ops, "aten::special_zeta(Tensor self, Tensor|Scalar other) -> Tensor", hurwitz_zeta);
  define_special_binary(ops, "aten::special_zeta(Scalar self, Tensor other) -> Tensor", hurwitz_zeta);
  define_special_binary(ops, "aten::igamma(Tensor self, Tensor other) -> Tensor", incomplete_gamma<false>);
  define_special_binary(ops, "aten::igammac(Tensor self, Tensor other) -> Tensor", incomplete_gamma<true>);
  define_special_binary(ops, "aten::_standard_gamma_grad(Tensor self, Tensor output) -> Tensor", gamma_sample_slope);

  ops.primitive("rush::polygamma(Tensor self, int n) -> Tensor", [](Step& step, const Tensor& x, int64_t order) {
    in_double(step, [order](double value) { return polygamma(order, value); }, x);
  });
  ops.composite("aten::polygamma(int n, Tensor self) -> Tensor", [](int64_t order, const Tensor& x) {
    check(order >= 0, "the order must not be negative, but it is {}", order);
    return order == 0 ? call("aten::digamma", x) : call("rush::polygamma", x, order);
  });
  // The derived form would look for its target in the first argument.
  ops.composite("aten::polygamma_(Tensor(a!) self, int n) -> Tensor(a!)", [](const Tensor& x, int64_t order) {
    require_floating(x, "input");
    return call("aten::copy_", x, call("aten::polygamma", order, clone(x)));
  });
  ops.composite("aten::mvlgamma(Tensor self, int p) -> Tensor", multivariate_log_gamma);

  ops.alias("aten::special_gammainc", "aten::igamma");
  ops.alias("aten::special_gammaincc", "aten::igammac");
  ops.alias("aten::special_polygamma", "aten::polygamma");
  ops.alias("aten::special_multigammaln", "aten::mvlgamma");
}

}  // namespace rush::ops
