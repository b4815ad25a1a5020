// Python's `math` and `cmath`, on plain numbers.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/aten/math/element_functions.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

Value rounded(const Value& x, double (*round)(double)) {
  return call<Value>("aten::Int", x.is_float() ? Value(round(x.to_float())) : x);
}

int64_t factorial(int64_t n) {
  check(n >= 0, "{} is negative", n);
  int64_t product = 1;
  for (int64_t factor = 2; factor <= n; ++factor) product = checked_mul(product, factor);
  return product;
}

/// A function of Python's `math` module, and its `cmath` counterpart if TorchScript has that.
struct MathFunction {
  std::string_view name;
  double (*real)(double);
  Complex (*complex)(Complex) = nullptr;

  Value operator()(const Value& x) const {
    return x.is_complex() && complex != nullptr ? Value(complex(x.to_complex())) : Value(real(x.to_float()));
  }
};

constexpr MathFunction analytic(std::string_view name, auto function) { return {name, function, function}; }

constexpr MathFunction kMathFunctions[] = {
    analytic("sqrt", [](auto x) { return std::sqrt(x); }),
    analytic("exp", [](auto x) { return std::exp(x); }),
    analytic("log", [](auto x) { return std::log(x); }),
    analytic("log10", [](auto x) { return std::log10(x); }),
    analytic("sin", [](auto x) { return std::sin(x); }),
    analytic("cos", [](auto x) { return std::cos(x); }),
    analytic("tan", [](auto x) { return std::tan(x); }),
    analytic("asin", [](auto x) { return std::asin(x); }),
    analytic("acos", [](auto x) { return std::acos(x); }),
    analytic("atan", [](auto x) { return std::atan(x); }),
    analytic("sinh", [](auto x) { return std::sinh(x); }),
    analytic("cosh", [](auto x) { return std::cosh(x); }),
    analytic("tanh", [](auto x) { return std::tanh(x); }),
    analytic("asinh", [](auto x) { return std::asinh(x); }),
    analytic("acosh", [](auto x) { return std::acosh(x); }),
    analytic("atanh", [](auto x) { return std::atanh(x); }),
    {"log1p", [](double x) { return std::log1p(x); }},
    {"expm1", [](double x) { return std::expm1(x); }},
    {"erf", [](double x) { return std::erf(x); }},
    {"erfc", [](double x) { return std::erfc(x); }},
    {"gamma", [](double x) { return std::tgamma(x); }},
    {"lgamma", log_gamma},
    {"fabs", [](double x) { return std::abs(x); }},
    {"round", [](double x) { return std::nearbyint(x); }},
    {"degrees", [](double x) { return x * (180 / std::numbers::pi); }},
    {"radians", [](double x) { return x * (std::numbers::pi / 180); }},
};

}  // namespace

void define_math_module(Definitions& ops) {
  for (const MathFunction& function : kMathFunctions) {
    ops.composite(fmt::format("aten::{}(Scalar a) -> float|complex", function.name), function);
  }
  const auto binary = [&](std::string_view name, double (*function)(double, double)) {
    ops.composite(fmt::format("aten::{}(Scalar a, Scalar b) -> float", name), function);
  };
  binary("log", [](double a, double base) { return std::log(a) / std::log(base); });
  binary("atan2", [](double a, double b) { return std::atan2(a, b); });
  binary("copysign", [](double a, double b) { return std::copysign(a, b); });
  binary("fmod", [](double a, double b) { return std::fmod(a, b); });
  binary("mathremainder", [](double a, double b) { return std::remainder(a, b); });

  ops.composite("aten::floor(Scalar a) -> int", [](const Value& a) { return rounded(a, std::floor); });
  ops.composite("aten::ceil(Scalar a) -> int", [](const Value& a) { return rounded(a, std::ceil); });
  ops.composite("aten::isnan(Scalar a) -> bool", [](const Value& a) { return is_nan(a.to_complex()); });
  ops.composite("aten::isinf(Scalar a) -> bool", [](const Value& a) { return is_infinite(a.to_complex()); });
  ops.composite("aten::isfinite(Scalar a) -> bool", [](const Value& a) { return is_finite(a.to_complex()); });
  ops.composite("aten::angle(Scalar a) -> float", [](const Value& a) -> Value { return std::arg(a.to_complex()); });
  ops.composite("aten::polar(Scalar a, Scalar b) -> complex", [](const Value& a, const Value& b) -> Value {
    return a.to_float() * Complex(std::cos(b.to_float()), std::sin(b.to_float()));
  });
  ops.composite("aten::factorial(int a) -> int", factorial);
  ops.composite("aten::ldexp(float x, int i) -> float",
                [](double x, int64_t i) { return std::ldexp(x, std::clamp<int64_t>(i, INT32_MIN, INT32_MAX)); });
  ops.composite("aten::frexp(float a) -> (float, int)", [](const Value& a) -> Value {
    int exponent = 0;
    const double mantissa = std::frexp(a.to_float(), &exponent);
    return Tuple{mantissa, exponent};
  });
  ops.composite("aten::modf(float a) -> (float, float)", [](const Value& a) -> Value {
    double whole = 0;
    const double fraction = std::modf(a.to_float(), &whole);
    return Tuple{fraction, whole};
  });
}

}  // namespace rush::ops
