#include "kernels/pointwise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pointwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

/// Each function is one long chain of dependent instructions, so several vectors are taken at once.
template <typename Function>
RUSHLIGHT_INTERLEAVE void map(const float* x, float* y, int64_t count, Function function) {
  constexpr int kVectors = 4;
  for (; count >= kVectors * kLanes; count -= kVectors * kLanes, x += kVectors * kLanes, y += kVectors * kLanes) {
    Vector results[kVectors];
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors; ++v) results[v] = function(load(x + v * kLanes));
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors; ++v) store(results[v], y + v * kLanes);
  }
  for_each_vector(count, [&](int64_t i, auto lanes) { lanes.store(function(lanes.load(x + i)), y + i); });
}

/// Reads a `Row` without a branch: a repeated value is copied across one vector, which is read over and over.
class RowReader {
 public:
  RowReader(Row row, float (&copies)[kLanes])
      : values_(row.repeated ? copies : row.values), mask_(row.repeated ? 0 : -1) {
    if (row.repeated) store(splat(*row.values), copies);
  }

  const float* at(int64_t i) const { return values_ + (i & mask_); }

 private:
  const float* values_;
  int64_t mask_;
};

template <typename Function, size_t... I>
HWY_INLINE void zip_readers(float* y, int64_t count, Function function,
                            const std::array<RowReader, sizeof...(I)> readers, std::index_sequence<I...>) {
  for_each_vector(count, [&](int64_t i, auto lanes) { lanes.store(function(lanes.load(readers[I].at(i))...), y + i); });
}

template <typename Function, typename... Rows>
HWY_NOINLINE void zip(float* y, int64_t count, Function function, Rows... rows) {
  if (count == 0) return;
  float copies[sizeof...(rows)][kLanes];
  auto* spare = copies;
  zip_readers(y, count, function, std::array{RowReader(rows, *spare++)...}, std::index_sequence_for<Rows...>());
}

constexpr float kLargestExponent = 88.7228317f;

HWY_INLINE Vector relu6_of_three_more(Vector x) { return clamp(x + splat(3.0f), zeros(), splat(6.0f)); }

}  // namespace

void unary(const Activation& activation, const float* x, float* y, int64_t count) {
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  switch (activation.function) {
    case Unary::Identity:
      if (x != y) std::copy_n(x, count, y);
      return;
    case Unary::Clamp:
      if (std::isunordered(alpha, beta)) return std::fill(y, y + count, kNaN);
      return map(x, y, count, [=](Vector v) { return clamp(v, splat(alpha), splat(beta)); });
    case Unary::LeakyRelu:
      return map(x, y, count, [=](Vector v) { return hn::IfThenElse(v > zeros(), v, v * splat(alpha)); });
    case Unary::Elu:
      return map(x, y, count,
                 [=](Vector v) { return hn::IfThenElse(v > zeros(), v * splat(beta), expm1(v) * splat(alpha)); });
    case Unary::Sigmoid:
      return map(x, y, count, [](Vector v) { return sigmoid(v); });
    case Unary::Tanh:
      return map(x, y, count, [](Vector v) { return tanh(v); });
    case Unary::Silu:
      return map(x, y, count, [](Vector v) { return silu(v); });
    case Unary::Gelu:
      return map(x, y, count, [](Vector v) { return gelu(v); });
    case Unary::GeluTanh:
      return map(x, y, count, [](Vector v) { return gelu_tanh(v); });
    case Unary::HardSigmoid:
      return map(x, y, count, [](Vector v) { return relu6_of_three_more(v) / splat(6.0f); });
    case Unary::HardSwish:
      return map(x, y, count, [](Vector v) { return v * relu6_of_three_more(v) / splat(6.0f); });
    case Unary::Exp:
      return map(x, y, count, [](Vector v) { return exp(v); });
    case Unary::Log:
      return map(x, y, count, [](Vector v) { return log(v); });
    case Unary::Sin:
      return map(x, y, count, [](Vector v) { return sin(v); });
    case Unary::Cos:
      return map(x, y, count, [](Vector v) { return cos(v); });
    case Unary::Erf:
      return map(x, y, count, [](Vector v) { return erf(v); });
    case Unary::Sqrt:
      return map(x, y, count, [](Vector v) { return hn::Sqrt(v); });
    case Unary::Rsqrt:
      return map(x, y, count, [](Vector v) { return splat(1.0f) / hn::Sqrt(v); });
    case Unary::Abs:
      return map(x, y, count, [](Vector v) { return hn::Abs(v); });
    case Unary::Negate:
      return map(x, y, count, [](Vector v) { return hn::Neg(v); });
    case Unary::Mish:
      return map(x, y, count, [](Vector v) { return mish(v); });
    case Unary::Softplus:
      // From 17 on, the function rounds to its argument.
      if (alpha == 1 && beta >= 17 && beta <= kLargestExponent)
        return map(x, y, count, [](Vector v) { return softplus(v); });
      return map(x, y, count, [=, inverse = 1 / alpha](Vector v) {
        const Vector z = v * splat(alpha);
        const Vector overflowing =
            hn::IfThenElse(z > splat(kLargestExponent), splat(kInfinity), softplus(z));  // As in PyTorch.
        return hn::IfThenElse(z > splat(beta), v, overflowing * splat(inverse));
      });
  }
}

void binary(Binary function, Row a, Row b, float* y, int64_t count) {
  switch (function) {
    case Binary::Add:
      return zip(y, count, [](Vector u, Vector v) { return u + v; }, a, b);
    case Binary::Subtract:
      return zip(y, count, [](Vector u, Vector v) { return u - v; }, a, b);
    case Binary::Multiply:
      return zip(y, count, [](Vector u, Vector v) { return u * v; }, a, b);
    case Binary::Divide:
      return zip(y, count, [](Vector u, Vector v) { return u / v; }, a, b);
    case Binary::Maximum:
      return zip(y, count, [](Vector u, Vector v) { return maximum(u, v); }, a, b);
    case Binary::Minimum:
      return zip(y, count, [](Vector u, Vector v) { return minimum(u, v); }, a, b);
    case Binary::Prelu:
      return zip(y, count, [](Vector u, Vector v) { return hn::IfThenElse(u > zeros(), u, u * v); }, a, b);
  }
}

void multiply_add(Row a, Row b, Row c, float* y, int64_t count) {
  zip(y, count, [](Vector u, Vector v, Vector w) { return hn::MulAdd(u, v, w); }, a, b, c);
}

void select(Row condition, Row a, Row b, float* y, int64_t count) {
  zip(y, count, [](Vector flag, Vector u, Vector v) { return hn::IfThenElse(flag == zeros(), v, u); }, condition, a, b);
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(unary);
HWY_EXPORT(binary);
HWY_EXPORT(multiply_add);
HWY_EXPORT(select);

void unary(const Activation& activation, const float* x, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(unary)(activation, x, y, count);
}

void binary(Binary function, Row a, Row b, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(binary)(function, a, b, y, count);
}

void multiply_add(Row a, Row b, Row c, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(multiply_add)(a, b, c, y, count);
}

void select(Row condition, Row a, Row b, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(select)(condition, a, b, y, count);
}

}  // namespace rush::kernels
#endif
