// Rounding, and the divisions that round.

#include "base/integers.h"
#include "core/copy.h"
#include "ops/aten/math/element_functions.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/elementwise.h"

namespace rush::ops {
namespace {

using kernels::Elementary;

void define_rounder(Definitions& ops, std::string_view name, Elementary vector, auto round) {
  ops.primitive(fmt::format("aten::{}(Tensor self) -> Tensor", name), [=](Step& step, const Tensor& x) {
    if (compute_dtype(x.dtype()) != DType::Int64) return vectorised(step, x.dtype(), vector, round, round, x);
    elementwise<Integers>(step, x.dtype(), [](int64_t a) { return a; }, x);
  });
}

void prepare_round_to_decimals(Step& step, const Tensor& x, int64_t decimals) {
  const auto round = [decimals, power = std::pow(10.0, std::abs(static_cast<double>(decimals)))]<typename T>(T a) {
    const T scale = power;
    return decimals < 0 ? std::rint(a / scale) * scale : std::rint(a * scale) / scale;
  };
  elementwise<Floats>(step, x.dtype(), round, x);
}

/// The nearest values that a 16-bit dtype has, still as float32.
void prepare_round_to(Step& step, const Tensor& x, DType dtype) {
  const auto round = [narrow = row_converter(dtype, DType::Float32), widen = row_converter(DType::Float32, dtype)](
                         const Lane* lanes, void* out, int64_t count) {
    constexpr int64_t kPiece = 1024;
    uint16_t halves[kPiece];
    for (int64_t done = 0; done < count; done += kPiece) {
      const int64_t length = std::min(kPiece, count - done);
      narrow(halves, 1, lanes[0].from<float>(done).values, lanes[0].repeated ? 0 : 1, length);
      widen(static_cast<float*>(out) + done, 1, halves, 1, length);
    }
  };
  const Value operands[] = {x};
  map_rows(step, DType::Float32, operands, {DType::Float32, 2, round});
}

struct TruncatedQuotient {
  int64_t operator()(int64_t a, int64_t b) const { return truncated_quotient(a, b); }
  auto operator()(std::floating_point auto a, std::floating_point auto b) const { return std::trunc(a / b); }
};

struct TruncatedRemainder {
  int64_t operator()(int64_t a, int64_t b) const { return b == -1 ? 0 : a % divisor(b); }
  auto operator()(std::floating_point auto a, std::floating_point auto b) const { return std::fmod(a, b); }
};

struct FlooredQuotient {
  int64_t operator()(int64_t a, int64_t b) const { return floor_div(a, divisor(b)); }

  /// `floor(a / b)` would be one too many where the division rounds up to a whole number, as 1 / 0.1 does.
  template <std::floating_point T>
  T operator()(T a, T b) const {
    if (b == 0) return a / b;
    const T rest = std::fmod(a, b);
    const T nearly_whole = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
    if (nearly_whole == 0) return std::copysign(T(0), a / b);
    const T below = std::floor(nearly_whole);
    return nearly_whole - below > T(0.5) ? below + 1 : below;
  }
};

struct FlooredRemainder {
  int64_t operator()(int64_t a, int64_t b) const { return floor_mod(a, divisor(b)); }

  template <std::floating_point T>
  T operator()(T a, T b) const {
    const T rest = std::fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }
};

template <typename Division>
void prepare_division(Step& step, const Value& a, const Value& b) {
  elementwise<Reals>(step, result_type({a, b}), Division(), a, b);
}

Tensor divide(const Tensor& a, const Value& b, const std::optional<std::string>& mode) {
  if (!mode) return a / b;
  check(mode == "floor" || mode == "trunc", "rounding_mode must be None, 'floor' or 'trunc', but is '{}'", *mode);
  // PyTorch rounds a half-precision quotient before it truncates it, unless the divisor is a single number.
  if (mode == "trunc" && b.is_tensor() && b.tensor().numel() > 1 && is_half(result_type({a, b})))
    return call("aten::trunc", a / b);
  return call(mode == "floor" ? "aten::floor_divide" : "rush::trunc_divide", a, b);
}

}  // namespace

void define_rounding(Definitions& ops) {
  define_rounder(ops, "floor", Elementary::Floor, [](auto x) { return std::floor(x); });
  define_rounder(ops, "ceil", Elementary::Ceil, [](auto x) { return std::ceil(x); });
  define_rounder(ops, "trunc", Elementary::Trunc, [](auto x) { return std::trunc(x); });
  define_rounder(ops, "round", Elementary::Round, [](auto x) { return std::rint(x); });
  ops.primitive("aten::round(Tensor self, *, int decimals) -> Tensor", prepare_round_to_decimals);
  ops.primitive("rush::round_to(Tensor self, ScalarType dtype) -> Tensor", prepare_round_to);
  ops.alias("aten::special_round", "aten::round");
  ops.alias("aten::fix", "aten::trunc");
  ops.composite("aten::frac(Tensor self) -> Tensor", [](const Tensor& x) { return x - call("aten::trunc", x); });

  ops.primitive("aten::floor_divide(Tensor self, Tensor|Scalar other) -> Tensor", prepare_division<FlooredQuotient>);
  ops.primitive("rush::trunc_divide(Tensor self, Tensor|Scalar other) -> Tensor", prepare_division<TruncatedQuotient>);
  ops.primitive("aten::remainder(Tensor self, Tensor|Scalar other) -> Tensor", prepare_division<FlooredRemainder>);
  ops.primitive("aten::remainder(Scalar self, Tensor other) -> Tensor", prepare_division<FlooredRemainder>);
  ops.primitive("aten::fmod(Tensor self, Tensor|Scalar other) -> Tensor", prepare_division<TruncatedRemainder>);
  ops.composite("aten::div(Tensor self, Tensor|Scalar other, *, str? rounding_mode=None) -> Tensor", divide);
  ops.composite("aten::div(Scalar self, Tensor other, *, str? rounding_mode=None) -> Tensor",
                [](const Value& a, const Value& b, const std::optional<std::string>& mode) {
                  return divide(scalar_tensor(a, result_type({a, b})), b, mode);
                });
  ops.alias("aten::divide", "aten::div");
}

}  // namespace rush::ops
