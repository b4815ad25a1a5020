#pragma once

#include <cmath>
#include <complex>
#include <functional>
#include <numbers>
#include <numeric>
#include <utility>

#include "base/check.h"
#include "ops/dispatch/compute.h"

// Functions of single numbers that several families share. None has undefined behaviour for any argument.

namespace rush::ops {

/// Integers wrap around, as they do in PyTorch, where signed overflow would be undefined.
template <typename Operation>
struct Wrapping {
  template <typename T>
  T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(Operation()(static_cast<uint64_t>(a), static_cast<uint64_t>(b)));
    } else {
      return Operation()(a, b);
    }
  }
};

using Plus = Wrapping<std::plus<>>;
using Minus = Wrapping<std::minus<>>;
using Times = Wrapping<std::multiplies<>>;

inline int64_t divisor(int64_t b) {
  check(b != 0, "integer division by zero");
  return b;
}

inline int64_t truncated_quotient(int64_t a, int64_t b) { return b == -1 ? Minus()(int64_t{0}, a) : a / divisor(b); }

inline int64_t greatest_common_divisor(int64_t a, int64_t b) {
  const auto magnitude = [](int64_t x) { return x < 0 ? 0 - static_cast<uint64_t>(x) : static_cast<uint64_t>(x); };
  return static_cast<int64_t>(std::gcd(magnitude(a), magnitude(b)));
}

/// A count that is negative or too large shifts every bit out.
inline int64_t shift_left(int64_t a, int64_t count) { return count < 0 || count > 63 ? 0 : a << count; }
inline int64_t shift_right(int64_t a, int64_t count) { return a >> (count < 0 || count > 63 ? 63 : count); }

inline constexpr auto is_nan = [](auto x) { return x != x; };  // NOLINT(misc-redundant-expression)
inline constexpr auto is_infinite = [](auto x) { return std::isinf(std::real(x)) || std::isinf(std::imag(x)); };
inline constexpr auto is_finite = []<typename T>(T x) {
  return std::is_integral_v<T> || (std::isfinite(std::real(x)) && std::isfinite(std::imag(x)));
};

/// These give NaN if either argument is NaN.
inline constexpr auto larger = [](auto a, auto b) { return a < b || is_nan(b) ? b : a; };
inline constexpr auto smaller = [](auto a, auto b) { return b < a || is_nan(b) ? b : a; };

/// `std::lgamma` writes the sign to a global, which is a data race.
inline double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

inline double log_add_exp(double a, double b) {
  return a == b ? a + std::numbers::ln2 : larger(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

/// The second factor undoes the rounding of `1 + z`.
inline Complex complex_log1p(Complex z) {
  const Complex sum = 1.0 + z;
  return sum == 1.0 ? z : std::abs(z) < 0.5 ? std::log(sum) * (z / (sum - 1.0)) : std::log(sum);
}

/// The imaginary part stays within pi of that of the larger term.
inline Complex log_add_exp(Complex a, Complex b) {
  if (a.real() <= b.real()) std::swap(a, b);
  return b.real() == -HUGE_VAL ? a : a + complex_log1p(std::exp(b - a));
}

/// The modified Bessel function I0, by its power series. The terms are all positive, and overflow before the
/// thousandth.
inline double bessel_i0(double x) {
  double sum = 1;
  double term = 1;
  for (int k = 1; term > sum * 1e-17; ++k) sum += term *= (x / (2 * k)) * (x / (2 * k));
  return std::isnan(x) ? x : sum;
}

}  // namespace rush::ops
