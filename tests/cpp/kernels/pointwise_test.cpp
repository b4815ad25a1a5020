#include "kernels/pointwise.h"

#include <bit>
#include <cfloat>

#include "kernels/harness.h"
#include "kernels/recurrent.h"

namespace rush::kernels {
namespace {

/// Floats of every sign and size, many more where the functions bend, and the special ones.
std::vector<float> arguments() {
  std::vector<float> x = {0.0f,         -0.0f, kInfinity, -kInfinity, kNaN,    -kNaN,     FLT_MAX,   -FLT_MAX, FLT_MIN,
                          FLT_TRUE_MIN, 1.0f,  -1.0f,     200.0f,     -200.0f, 88.72283f, 88.72284f, -103.9f,  -104.1f};
  for (uint64_t bits = 1; bits >> 32 == 0; bits += 214'741)
    x.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  for (const float limit : {2.0f, 11.0f, 110.0f}) {
    for (const float value : random_values(10'000, -limit, limit)) x.push_back(value * 1.0001f);
  }
  return x;
}

/// The error may be `ulps` units in the last place of the exact result, or `absolute`.
void expect_accurate(const Activation& activation, double ulps, double absolute = 0) {
  static const Array x(arguments());
  std::vector<double> exact;
  for (const float value : x) exact.push_back(reference(activation, value));
  const auto check = [&] {
    const Array y(x.size());
    unary(activation, x.data(), y.data(), x.size());
    for (int64_t i = 0; i < x.size(); ++i) {
      if (y[i] == static_cast<float>(exact[i]) || (std::isnan(y[i]) && std::isnan(exact[i]))) continue;
      const double ulp = std::ldexp(1.0, std::clamp(std::ilogb(exact[i]), -126, 127) - 23);
      ASSERT_LE(std::abs(y[i] - exact[i]), std::max(ulps * ulp, absolute))
          << "at " << x[i] << ", " << std::abs(y[i] - exact[i]) / ulp << " ulps";
    }
  };
  on_every_target(check, {1});
}

TEST(Unary, Exp) { expect_accurate({Unary::Exp}, 1.5); }
TEST(Unary, Log) { expect_accurate({Unary::Log}, 1.5); }
TEST(Unary, Tanh) { expect_accurate({Unary::Tanh}, 3); }
TEST(Unary, Sin) { expect_accurate({Unary::Sin}, 2.5); }
TEST(Unary, Cos) { expect_accurate({Unary::Cos}, 2.5); }
TEST(Unary, Erf) { expect_accurate({Unary::Erf}, 3); }
TEST(Unary, Elu) { expect_accurate({Unary::Elu, 1.7580993f, 1.050701f}, 3); }
TEST(Unary, Gelu) { expect_accurate({Unary::Gelu}, 4, 2e-7); }
TEST(Unary, GeluTanh) { expect_accurate({Unary::GeluTanh}, 4, 1e-7); }

// Below -88.7 the denominator overflows and the result is zero, as in PyTorch.
TEST(Unary, Sigmoid) { expect_accurate({Unary::Sigmoid}, 3, 3e-39); }
TEST(Unary, Silu) { expect_accurate({Unary::Silu}, 4, 3e-37); }

// These two lose what is less than the least normal number, or comes from that.
TEST(Unary, Softplus) { expect_accurate({Unary::Softplus, 1, 20}, 4, 1.2e-38); }
TEST(Unary, Mish) { expect_accurate({Unary::Mish}, 5, 1e-42); }

TEST(Unary, Roots) {
  expect_accurate({Unary::Sqrt}, 0);
  expect_accurate({Unary::Rsqrt}, 1.5);
}

TEST(Unary, PiecewiseFunctions) {
  for (const Unary function : {Unary::Identity, Unary::Abs, Unary::Negate}) expect_accurate({function}, 0);
  expect_accurate({Unary::Clamp, 0, kInfinity}, 0);
  expect_accurate({Unary::Clamp, -1, 6}, 0);
  expect_accurate({Unary::Clamp, 2, 1}, 0);
  expect_accurate({Unary::LeakyRelu, 0.01f}, 0);
  expect_accurate({Unary::HardSigmoid}, 1.5);
  expect_accurate({Unary::HardSwish}, 3);
}

TEST(Unary, NaNBoundGivesNaN) {
  on_every_target([] {
    const Array x(random_values(5));
    unary({Unary::Clamp, 0, kNaN}, x.data(), x.data(), 5);
    EXPECT_TRUE(close_to(x, std::vector<double>(5, kNaN), 0));
  });
}

TEST(Unary, WorksInPlaceAtEveryLength) {
  for (int64_t count = 0; count < 140; ++count) {
    const std::vector<float> values = random_values(count);
    std::vector<double> expected(count);
    std::ranges::transform(values, expected.begin(), logistic);
    const auto check = [&] {
      const Array x(values);
      unary({Unary::Sigmoid}, x.data(), x.data(), count);
      EXPECT_TRUE(close_to(x, expected, 3e-7)) << count;
    };
    on_every_target(check, {1});
  }
}

double combine(Binary function, double a, double b) {
  if (std::isunordered(a, b)) return kNaN;
  const double results[] = {a + b, a - b, a * b, a / b, std::max(a, b), std::min(a, b)};
  return results[static_cast<int>(function)];
}

TEST(Binary, RepeatsEitherSideAndKeepsNaN) {
  constexpr int64_t kCount = 37;
  const Array a(random_values(kCount));
  const Array b(random_values(kCount));
  a[3] = b[5] = a[35] = b[36] = kNaN;
  for (const Binary function :
       {Binary::Add, Binary::Subtract, Binary::Multiply, Binary::Divide, Binary::Maximum, Binary::Minimum}) {
    for (int repeats = 0; repeats < 4; ++repeats) {
      const Row left{a.data(), (repeats & 1) != 0};
      const Row right{b.data(), (repeats & 2) != 0};
      std::vector<double> expected(kCount);
      for (int64_t i = 0; i < kCount; ++i) {
        expected[i] = static_cast<float>(combine(function, a[left.repeated ? 0 : i], b[right.repeated ? 0 : i]));
      }
      on_every_target([&] {
        const Array y(kCount);
        binary(function, left, right, y.data(), kCount);
        EXPECT_TRUE(close_to(y, expected, 0));
      });
    }
  }
}

TEST(MultiplyAdd, RepeatsAnyArgument) {
  constexpr int64_t kCount = 21;
  const Array values(random_values(3 * kCount));
  for (int repeats = 0; repeats < 8; ++repeats) {
    const auto row = [&](int which) { return Row{&values[which * kCount], (repeats >> which & 1) != 0}; };
    const auto at = [&](int which, int64_t i) { return double{row(which).values[row(which).repeated ? 0 : i]}; };
    std::vector<double> expected(kCount);
    for (int64_t i = 0; i < kCount; ++i) expected[i] = at(0, i) * at(1, i) + at(2, i);
    on_every_target([&] {
      const Array y(kCount);
      multiply_add(row(0), row(1), row(2), y.data(), kCount);
      EXPECT_TRUE(close_to(y, expected, 2e-7));
    });
  }
}

TEST(Select, TakesNaNForTrue) {
  constexpr int64_t kCount = 21;
  const Array values(random_values(kCount));
  const Array flags(kCount);
  std::vector<double> expected(kCount);
  for (int64_t i = 0; i < kCount; ++i) {
    flags[i] = std::array{0.0f, 1.0f, -0.0f, kNaN}[i % 4];
    expected[i] = i % 2 == 0 ? values[0] : values[i];
  }
  on_every_target([&] {
    const Array y(kCount);
    select({flags.data()}, {values.data()}, {values.data(), true}, y.data(), kCount);
    EXPECT_TRUE(close_to(y, expected, 0));
  });
}

TEST(Recurrent, LstmCell) {
  constexpr int64_t kSize = 43;
  const Array gates(random_values(4 * kSize, -6, 6));
  const std::vector<float> state = random_values(kSize);
  std::vector<double> next_c(kSize);
  std::vector<double> next_h(kSize);
  for (int64_t i = 0; i < kSize; ++i) {
    next_c[i] = logistic(gates[kSize + i]) * state[i] + logistic(gates[i]) * std::tanh(double{gates[2 * kSize + i]});
    next_h[i] = logistic(gates[3 * kSize + i]) * std::tanh(next_c[i]);
  }
  on_every_target([&] {
    const Array c(state);
    const Array h(kSize);
    lstm_cell(gates.data(), c.data(), h.data(), kSize);
    EXPECT_TRUE(close_to(c, next_c, 5e-7));
    EXPECT_TRUE(close_to(h, next_h, 5e-7));
  });
}

TEST(Recurrent, GruCell) {
  constexpr int64_t kSize = 43;
  const Array input(random_values(3 * kSize, -3, 3));
  const Array hidden(random_values(3 * kSize, -3, 3));
  const std::vector<float> state = random_values(kSize);
  std::vector<double> expected(kSize);
  for (int64_t i = 0; i < kSize; ++i) {
    const double update = logistic(input[kSize + i] + hidden[kSize + i]);
    const double candidate = std::tanh(input[2 * kSize + i] + logistic(input[i] + hidden[i]) * hidden[2 * kSize + i]);
    expected[i] = (1 - update) * candidate + update * state[i];
  }
  on_every_target([&] {
    const Array h(state);
    gru_cell(input.data(), hidden.data(), h.data(), h.data(), kSize);
    EXPECT_TRUE(close_to(h, expected, 5e-7));
  });
}

}  // namespace
}  // namespace rush::kernels
