#include "kernels/arithmetic_float64.h"
#include "ops/aten/math/element_functions.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/elementwise.h"

namespace rush::ops {
namespace {

struct Power {
  int64_t operator()(int64_t base, int64_t exponent) const {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    int64_t result = 1;
    for (uint64_t bits = exponent; bits != 0; bits >>= 1, base = Times()(base, base)) {
      if ((bits & 1) != 0) result = Times()(result, base);
    }
    return result;
  }

  template <typename T>
  T operator()(T base, T exponent) const {
    return exponent == T(0) ? T(1) : std::pow(base, exponent);
  }
};

/// The usual exponents take the vector kernels, which are many times faster than `std::pow`.
Tensor power_of_number(const Tensor& base, const Value& exponent) {
  const DType common = result_type({base, exponent});
  if (is_integer(common)) check(exponent.to_int() >= 0, "integers can't be raised to the power {}", exponent.to_int());
  if (common != DType::Bool && !exponent.is_complex()) {
    const Tensor x = to(base, common);
    const double n = exponent.to_float();
    if (n == 1) return clone(x);
    if (n == 2) return x * x;
    if (n == 0.5) return sqrt(x);
    if (n == -0.5) return rsqrt(x);
    if (n == -1) return reciprocal(x);
    if (n == 3 && !is_half(common)) return x * x * x;
    if (n == -2 && !is_half(common)) return reciprocal(x * x);
  }
  return call("rush::pow", base, exponent);
}

Tensor float_power(const Value& base, const Value& exponent) {
  const DType wide = promote(result_type({base, exponent}), DType::Float64);
  const auto widen = [&](const Value& x) { return to(as_tensor(x, wide), wide); };
  return pow(widen(base), exponent.is_tensor() ? widen(exponent) : exponent);
}

void prepare_power(Step& step, const Value& base, const Value& exponent) {
  const DType common = result_type({base, exponent});
  const Value operands[] = {base, exponent};
  if (common == DType::Float64) {
    const auto apply = [](const Lane* lanes, void* out, int64_t count) {
      const auto row = [&](int i) {
        return kernels::float64::Row{static_cast<const double*>(lanes[i].values), lanes[i].repeated};
      };
      kernels::float64::power(row(0), row(1), static_cast<double*>(out), count);
    };
    return map_rows(step, common, operands, {DType::Float64, 16, apply});
  }
  if (compute_dtype(common) != DType::Float32)
    return elementwise<Types<int64_t, Complex>>(step, common, OneAtATime{Power()}, base, exponent);
  // The cube in a GELU of 16-bit values. Their squares are exact in float32, so it rounds only once.
  if (exponent.is_number() && exponent.to_float() == 3)
    return elementwise<Types<float>>(step, common, [](float x) { return x * x * x; }, base);
  map_rows(step, common, operands, {DType::Float32, 8, [](const Lane* lanes, void* out, int64_t count) {
                                      kernels::float64::power(lanes[0].row(), lanes[1].row(), static_cast<float*>(out),
                                                              count);
                                    }});
}

}  // namespace

void define_powers(Definitions& ops) {
  ops.primitive("rush::pow(Tensor self, Scalar exponent) -> Tensor", prepare_power);
  ops.composite("aten::pow(Tensor self, Scalar exponent) -> Tensor", power_of_number);
  ops.primitive("aten::pow(Tensor|Scalar self, Tensor exponent) -> Tensor", prepare_power);
  ops.composite("aten::float_power(Tensor|Scalar self, Tensor|Scalar exponent) -> Tensor", float_power);
  ops.composite("aten::square(Tensor self) -> Tensor", [](const Tensor& x) { return pow(x, 2); });
  ops.primitive("aten::reciprocal(Tensor self) -> Tensor", [](Step& step, const Tensor& x) {
    vectorised_or<Inexact>(step, inexact(x.dtype()), kernels::Binary::Divide, std::divides(), Value(1), Value(x));
  });
  ops.composite("aten::ldexp(Tensor self, Tensor other) -> Tensor", [](const Tensor& x, const Tensor& exponent) {
    return x * call("aten::exp2", to(exponent, inexact(result_type({x, exponent}))));
  });
}

}  // namespace rush::ops
