#include "kernels/elementary.h"

#include <bit>

#include "kernels/harness.h"

namespace rush::kernels {
namespace {

/// Numbers of every sign and size, many more where the functions bend, and the special ones.
template <typename T>
std::vector<T> spread_of() {
  using Limits = std::numeric_limits<T>;
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  std::vector<T> x = {0,
                      1,
                      0.5,
                      1.5,
                      2.5,
                      Limits::infinity(),
                      Limits::quiet_NaN(),
                      Limits::max(),
                      Limits::min(),
                      87,
                      88,
                      89,
                      104,
                      706,
                      709.5,
                      710,
                      745,
                      39000,
                      1 - Limits::epsilon() / 2,
                      Limits::denorm_min()};
  constexpr Bits kSteps = 1499;
  for (Bits i = 0; i < kSteps; ++i) x.push_back(std::bit_cast<T>(i * (std::numeric_limits<Bits>::max() / 2 / kSteps)));
  for (const float limit : {1.0f, 4.0f, 110.0f, 1100.0f}) {
    for (const float value : random_values(500, 0, limit)) x.push_back(value * T(1.0001));
  }
  for (size_t i = 0, count = x.size(); i < count; ++i) x.push_back(-x[i]);
  return x;
}

/// Whether the value is within that many units in the last place. A zero must have the right sign.
template <typename T>
testing::AssertionResult is_within(double ulps, T value, long double exact) {
  using Limits = std::numeric_limits<T>;
  const T rounded = exact;
  if (std::isnan(value) && std::isnan(rounded)) return testing::AssertionSuccess();
  if (value == rounded) return testing::AssertionResult(std::signbit(value) == std::signbit(rounded)) << "the sign";
  const int exponent = std::clamp(std::ilogb(exact), Limits::min_exponent - 1, Limits::max_exponent - 1);
  const long double error = std::abs(value - exact) / std::ldexp(1.0L, exponent - Limits::digits + 1);
  return testing::AssertionResult(error <= ulps) << value << " is " << error << " ulps from " << exact;
}

template <typename T, typename Formula>
void expect_function_in(Elementary function, double ulps, Formula) {
  static const std::vector<T> x = spread_of<T>();
  std::vector<long double> exact(x.size());
  std::ranges::transform(x, exact.begin(), [](long double a) { return Formula()(a); });
  const auto check = [&] {
    std::vector<T> y = x;
    elementary(function, [](T a) -> T { return Formula()(static_cast<long double>(a)); }, y.data(), y.data(), y.size());
    for (size_t i = 0; i < x.size(); ++i)
      ASSERT_TRUE(is_within(ulps, y[i], exact[i]))
          << "function " << int(function) << " of " << sizeof(T) << " bytes, at " << x[i];
  };
  on_every_target(check, {1});
}

void expect_function(Elementary function, double ulps, auto formula) {
  expect_function_in<float>(function, ulps, formula);
  expect_function_in<double>(function, ulps, formula);
}

using Long = long double;

TEST(Elementary, RootsAndRounding) {
  expect_function(Elementary::Sqrt, 0.501, [](Long x) { return std::sqrt(x); });
  expect_function(Elementary::Rsqrt, 1.5, [](Long x) { return 1 / std::sqrt(x); });
  expect_function(Elementary::Floor, 0, [](Long x) { return std::floor(x); });
  expect_function(Elementary::Ceil, 0, [](Long x) { return std::ceil(x); });
  expect_function(Elementary::Trunc, 0, [](Long x) { return std::trunc(x); });
  expect_function(Elementary::Round, 0, [](Long x) { return std::rint(x); });
}

TEST(Elementary, ExponentialsAndLogarithms) {
  expect_function(Elementary::Exp, 2, [](Long x) { return std::exp(x); });
  expect_function(Elementary::Exp2, 2, [](Long x) { return std::exp2(x); });
  expect_function(Elementary::Expm1, 4, [](Long x) { return std::expm1(x); });
  expect_function(Elementary::Log, 4, [](Long x) { return std::log(x); });
  expect_function(Elementary::Log2, 4, [](Long x) { return std::log2(x); });
  expect_function(Elementary::Log10, 4, [](Long x) { return std::log10(x); });
  expect_function(Elementary::Log1p, 4, [](Long x) { return std::log1p(x); });
}

TEST(Elementary, Circular) {
  expect_function(Elementary::Sin, 4, [](Long x) { return std::sin(x); });
  expect_function(Elementary::Cos, 4, [](Long x) { return std::cos(x); });
  expect_function(Elementary::Tan, 5, [](Long x) { return std::tan(x); });
  expect_function(Elementary::Asin, 4, [](Long x) { return std::asin(x); });
  expect_function(Elementary::Acos, 4, [](Long x) { return std::acos(x); });
  expect_function(Elementary::Atan, 4, [](Long x) { return std::atan(x); });
}

TEST(Elementary, Hyperbolic) {
  expect_function(Elementary::Sinh, 4, [](Long x) { return std::sinh(x); });
  expect_function(Elementary::Cosh, 4, [](Long x) { return std::cosh(x); });
  expect_function(Elementary::Tanh, 4, [](Long x) { return std::tanh(x); });
  expect_function(Elementary::Asinh, 4, [](Long x) { return std::asinh(x); });
  expect_function(Elementary::Acosh, 4, [](Long x) { return std::acosh(x); });
  expect_function(Elementary::Atanh, 4, [](Long x) { return std::atanh(x); });
}

TEST(Elementary, Activations) {
  expect_function(Elementary::Sigmoid, 4, [](Long x) { return 1 / (1 + std::exp(-x)); });
  expect_function(Elementary::Silu, 4, [](Long x) { return x / (1 + std::exp(-x)); });
  expect_function(Elementary::Mish, 5, [](Long x) { return x * std::tanh(std::log1p(std::exp(x))); });
  expect_function(Elementary::LogSigmoid, 4,
                  [](Long x) { return std::min(x, 0.0L) - std::log1p(std::exp(-std::abs(x))); });
}

template <typename T>
class OfEachWidth : public testing::Test {};
using Widths = testing::Types<float, double>;
TYPED_TEST_SUITE(OfEachWidth, Widths);

TYPED_TEST(OfEachWidth, PowersOfTheBaseAreExact) {
  using T = TypeParam;
  on_every_target([] {
    for (int n = 0; n <= 10; ++n) {
      T values[] = {T(std::pow(10.0, n)), std::ldexp(T(1), 7 * n - 9), T(7 * n - 9)};
      elementary(Elementary::Log10, [](T a) { return std::log10(a); }, values, values, 1);
      elementary(Elementary::Log2, [](T a) { return std::log2(a); }, values + 1, values + 1, 1);
      elementary(Elementary::Exp2, [](T a) { return std::exp2(a); }, values + 2, values + 2, 1);
      EXPECT_EQ(std::vector(values, values + 3), (std::vector<T>{T(n), T(7 * n - 9), std::ldexp(T(1), 7 * n - 9)}));
    }
  });
}

TEST(Elementary, ErrorFunction) {
  expect_function(Elementary::Erf, 4, [](Long x) { return std::erf(x); });
}

TYPED_TEST(OfEachWidth, Softplus) {
  using T = TypeParam;
  const std::vector<T> x = spread_of<T>();
  for (const T beta : {1, 64, -2}) {
    const auto check = [&] {
      std::vector<T> y(x.size());
      if constexpr (sizeof(T) == sizeof(float)) {
        unary({Unary::Softplus, beta, 20}, x.data(), y.data(), x.size());
      } else {
        softplus(beta, 20, x.data(), y.data(), x.size());
      }
      for (size_t i = 0; i < x.size(); ++i) {
        const Long z = x[i] * beta;
        const Long exact = z > 20 ? x[i] : std::log1p(std::exp(z)) / beta;
        if (std::abs(y[i] - exact) < std::numeric_limits<T>::min()) continue;
        ASSERT_TRUE(is_within(4, y[i], exact)) << "at " << x[i] << " with beta " << beta;
      }
    };
    on_every_target(check, {1});
  }
}

TYPED_TEST(OfEachWidth, Angles) {
  using T = TypeParam;
  std::vector<T> sides = {0, 1, 3e-30, 2e30, std::numeric_limits<T>::infinity(), std::numeric_limits<T>::quiet_NaN()};
  for (const float value : random_values(20, 0, 3)) sides.push_back(value);
  for (size_t i = 0, count = sides.size(); i < count; ++i) sides.push_back(-sides[i]);
  const auto check = [&] {
    for (const T rise : sides) {
      std::vector<T> y(sides.size(), rise);
      angles(y.data(), sides.data(), y.data(), y.size());
      for (size_t i = 0; i < y.size(); ++i)
        ASSERT_TRUE(is_within(4, y[i], std::atan2(Long{rise}, Long{sides[i]}))) << "at " << rise << ", " << sides[i];
    }
  };
  on_every_target(check, {1});
}

TEST(Elementary, StaysInsideItsArraysAtEveryLength) {
  for (int64_t count = 0; count < 40; ++count) {
    const Array x(random_values(count));
    std::vector<double> expected(count);
    std::ranges::transform(x, expected.begin(), [](double a) { return std::atan(a); });
    on_every_target([&] {
      const Array y(count);
      elementary(Elementary::Atan, [](float a) { return std::atan(a); }, x.data(), y.data(), count);
      EXPECT_TRUE(close_to(y, expected, 3e-7)) << count;
    });
  }
}

}  // namespace
}  // namespace rush::kernels
