#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "base/context.h"
#include "base/integers.h"
#include "base/thread_pool.h"
#include "kernels/epilogue.h"
#include "kernels/targets.h"
#include "kernels/window.h"

namespace rush::kernels {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

/// Runs `body` on every instruction set that this machine has, with each number of threads.
template <typename Body>
void on_every_target(const Body& body, std::initializer_list<int> thread_counts = {1, 3}) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const int threads : thread_counts) {
      SCOPED_TRACE(testing::Message() << hwy::TargetName(target) << " on " << threads << " threads");
      const ContextScope scope;
      context().threads = threads;
      body();
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

/// Floats that end at an inaccessible page, so that going past them faults. They start as NaN, and at an odd
/// address if their number is odd.
class Array {
 public:
  explicit Array(int64_t size) : size_(size), bytes_(round_up(size * sizeof(float), page()) + page()) {
    mapping_ = static_cast<char*>(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    char* guard = mapping_ + bytes_ - page();
    mprotect(guard, page(), PROT_NONE);
    values_ = reinterpret_cast<float*>(guard) - size;
    std::fill(reinterpret_cast<float*>(mapping_), end(), kNaN);
  }
  explicit Array(const std::vector<float>& values) : Array(std::ssize(values)) { std::ranges::copy(values, values_); }
  ~Array() { munmap(mapping_, bytes_); }
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;

  /// For packed weights and working memory, which start at a multiple of 64 bytes.
  static Array aligned(int64_t size) { return Array(round_up(size, 16)); }

  int64_t size() const { return size_; }
  float* data() const { return values_; }
  float* begin() const { return values_; }
  float* end() const { return values_ + size_; }
  float& operator[](int64_t i) const { return values_[i]; }

 private:
  static int64_t page() { return sysconf(_SC_PAGESIZE); }

  int64_t size_;
  int64_t bytes_;
  char* mapping_;
  float* values_;
};

/// A test draws the same numbers alone as in the whole suite.
inline std::vector<float> random_values(int64_t count, float low = -1, float high = 1) {
  static std::minstd_rand engine;
  static const testing::TestInfo* drawing = nullptr;
  const testing::TestInfo* current = testing::UnitTest::GetInstance()->current_test_info();
  if (std::exchange(drawing, current) != current) engine.seed();
  std::vector<float> values(count);
  for (float& value : values) value = low + (high - low) * static_cast<float>(engine() % 65536) / 65536;
  return values;
}

/// Whether each value is within `tolerance` times the largest finite magnitude. NaN and infinities must match.
inline testing::AssertionResult close_to(const Array& actual, const std::vector<double>& expected, double tolerance) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "the sizes differ";
  double magnitude = 0;
  for (const double value : expected) {
    if (std::isfinite(value)) magnitude = std::max(magnitude, std::abs(value));
  }
  for (int64_t i = 0; i < actual.size(); ++i) {
    const bool same = actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]));
    if (same || std::abs(actual[i] - expected[i]) <= tolerance * magnitude) continue;
    return testing::AssertionFailure() << "value " << i << " is " << actual[i] << ", not " << expected[i];
  }
  return testing::AssertionSuccess();
}

inline Window window(int64_t input, int64_t taps, int64_t stride = 1, int64_t padding = 0, int64_t dilation = 1) {
  return {input, (input + 2 * padding - (taps - 1) * dilation - 1) / stride + 1, taps, stride, padding, dilation};
}

inline double logistic(double x) { return 1 / (1 + std::exp(-x)); }

/// PyTorch's formulas, in float64.
inline double reference(const Activation& activation, double x) {
  const auto clamp = [](double v, double low, double high) { return std::min(std::max(v, low), high); };
  switch (activation.function) {
    case Unary::Identity:
      return x;
    case Unary::Clamp:
      return clamp(x, activation.alpha, activation.beta);
    case Unary::LeakyRelu:
      return x > 0 ? x : activation.alpha * x;
    case Unary::Elu:
      return x > 0 ? activation.beta * x : activation.alpha * std::expm1(x);
    case Unary::Sigmoid:
      return logistic(x);
    case Unary::Tanh:
      return std::tanh(x);
    case Unary::Silu:
      return x * logistic(x);
    case Unary::Gelu:
      return x * std::erfc(-x / std::sqrt(2.0)) / 2;
    case Unary::GeluTanh:
      return x * logistic(2 * std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x));
    case Unary::HardSigmoid:
      return clamp(x + 3, 0, 6) / 6;
    case Unary::HardSwish:
      return static_cast<float>(x * clamp(x + 3, 0, 6)) / 6.0;  // The product overflows first.
    case Unary::Exp:
      return std::exp(x);
    case Unary::Log:
      return std::log(x);
    case Unary::Sin:
      return std::sin(x);
    case Unary::Cos:
      return std::cos(x);
    case Unary::Erf:
      return std::erf(x);
    case Unary::Sqrt:
      return std::sqrt(x);
    case Unary::Rsqrt:
      return 1 / std::sqrt(x);
    case Unary::Abs:
      return std::abs(x);
    case Unary::Negate:
      return -x;
    case Unary::Mish:
      return x * std::tanh(std::log1p(std::exp(x)));
    case Unary::Softplus:
      return x * activation.alpha > activation.beta ? x : std::log1p(std::exp(x * activation.alpha)) / activation.alpha;
  }
  return kNaN;
}

/// Random operands for the epilogues of one output, whose rows are `stride` apart.
class Epilogues {
 public:
  Epilogues(int64_t size, int64_t stride)
      : stride_(stride), scale_(random_values(stride)), bias_(random_values(stride)), residual_(random_values(size)) {}

  /// None, one that is done in registers, and one that takes a second pass.
  std::vector<Epilogue> all() const {
    return {{},
            {scale_.data(), bias_.data(), residual_.data(), {Unary::Clamp, -0.5f, kInfinity}},
            {nullptr, bias_.data(), nullptr, {Unary::Silu}}};
  }

  std::vector<double> apply(const Epilogue& epilogue, std::vector<double> sums) const {
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      double sum = sums[i];
      if (epilogue.scale != nullptr) sum *= epilogue.scale[i % stride_];
      if (epilogue.bias != nullptr) sum += epilogue.bias[i % stride_];
      if (epilogue.residual != nullptr) sum += epilogue.residual[i];
      sums[i] = reference(epilogue.activation, sum);
    }
    return sums;
  }

 private:
  int64_t stride_;
  Array scale_;
  Array bias_;
  Array residual_;
};

}  // namespace rush::kernels
