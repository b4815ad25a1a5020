// Operators that take each element from one of their arguments.

#include <cfloat>

#include "core/copy.h"
#include "ops/aten/math/element_functions.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/elementwise.h"

namespace rush::ops {
namespace {

using kernels::Binary;
using kernels::IntegerFunction;

void prepare_maximum(Step& step, const Value& a, const Value& b) {
  const DType common = result_type({a, b});
  if (is_integral(common)) return vectorised(step, common, IntegerFunction::Maximum, a, b);
  vectorised_or<Types<double>>(step, common, Binary::Maximum, larger, a, b);
}

void prepare_minimum(Step& step, const Value& a, const Value& b) {
  const DType common = result_type({a, b});
  if (is_integral(common)) return vectorised(step, common, IntegerFunction::Minimum, a, b);
  vectorised_or<Types<double>>(step, common, Binary::Minimum, smaller, a, b);
}

void prepare_clamp(Step& step, const Tensor& x, const Value& min, const Value& max) {
  check(!min.is_none() || !max.is_none(), "min and max are both None");
  const DType common = result_type({x, min, max});
  if (compute_dtype(common) == DType::Float32 && !min.is_tensor() && !max.is_tensor()) {
    const float low = min.is_none() ? -HUGE_VAL : min.to_float();
    const float high = max.is_none() ? HUGE_VAL : max.to_float();
    return vectorised(step, common, {kernels::Unary::Clamp, low, high}, x);
  }
  if (max.is_none()) return prepare_maximum(step, x, min);
  if (min.is_none()) return prepare_minimum(step, x, max);
  if (is_integral(common)) {
    const auto apply = [element = element_of(common)](const Lane* lanes, void* out, int64_t count) {
      clamp_integers(element, lanes[0].any(), lanes[1].any(), lanes[2].any(), out, count);
    };
    const Value operands[] = {x, min, max};
    return map_rows(step, common, operands, {common, 2, apply, common});
  }
  elementwise<Floats>(
      step, common, [](auto a, auto low, auto high) { return smaller(larger(a, low), high); }, x, min, max);
}

void prepare_where(Step& step, const Tensor& condition, const Value& a, const Value& b) {
  check(condition.dtype() == DType::Bool || condition.dtype() == DType::UInt8, "the condition must be bool, but is {}",
        condition.type());
  const auto choose = []<typename T>(T flag, T x, T y) { return flag != T(0) ? x : y; };
  vectorised_or<Numbers>(step, result_type({a, b}), kernels::select, choose, condition, a, b);
}

Tensor masked_fill(const Tensor& x, const Tensor& mask, const Value& value) {
  if (value.is_tensor()) check(value.tensor().dim() == 0, "the value must be 0-d, but is {}", value.tensor().type());
  return contiguous(where(mask, to(as_tensor(value, x.dtype()), x.dtype()), x));
}

double largest_finite(DType dtype) {
  switch (real_dtype(dtype)) {
    case DType::Float16:
      return 65504;
    case DType::BFloat16:
      return 0x1.fep127;
    case DType::Float32:
      return FLT_MAX;
    default:
      return DBL_MAX;
  }
}

void prepare_nan_to_num(Step& step, const Tensor& x, std::optional<double> nan, std::optional<double> posinf,
                        std::optional<double> neginf) {
  const double largest = largest_finite(x.dtype());
  if (is_integral(x.dtype())) return vectorised(step, x.dtype(), IntegerFunction::Or, x, 0);
  const auto mend = [for_nan = nan.value_or(0), high = posinf.value_or(largest),
                     low = neginf.value_or(-largest)]<typename T>(T a) {
    return is_nan(a) ? T(for_nan) : a == T(HUGE_VAL) ? T(high) : a == T(-HUGE_VAL) ? T(low) : a;
  };
  const auto function = [mend]<typename T>(T a) -> T {
    if constexpr (std::is_same_v<T, Complex>) {
      return {mend(a.real()), mend(a.imag())};
    } else {
      return mend(a);
    }
  };
  elementwise<Inexact>(step, x.dtype(), function, x);
}

}  // namespace

void define_choices(Definitions& ops) {
  ops.primitive("aten::maximum(Tensor self, Tensor|Scalar other) -> Tensor", prepare_maximum);
  ops.primitive("aten::minimum(Tensor self, Tensor|Scalar other) -> Tensor", prepare_minimum);
  ops.primitive("aten::fmax(Tensor self, Tensor other) -> Tensor", [](Step& step, const Value& a, const Value& b) {
    if (is_integral(result_type({a, b}))) return prepare_maximum(step, a, b);
    elementwise<Floats>(step, result_type({a, b}), [](auto x, auto y) { return x < y || is_nan(x) ? y : x; }, a, b);
  });
  ops.primitive("aten::fmin(Tensor self, Tensor other) -> Tensor", [](Step& step, const Value& a, const Value& b) {
    if (is_integral(result_type({a, b}))) return prepare_minimum(step, a, b);
    elementwise<Floats>(step, result_type({a, b}), [](auto x, auto y) { return y < x || is_nan(x) ? y : x; }, a, b);
  });

  ops.primitive("aten::clamp(Tensor self, Tensor|Scalar? min=None, Tensor|Scalar? max=None) -> Tensor", prepare_clamp);
  ops.alias("aten::clip", "aten::clamp");
  ops.composite("aten::clamp_min(Tensor self, Tensor|Scalar min) -> Tensor",
                [](const Tensor& x, const Value& min) { return clamp(x, min, {}); });
  ops.composite("aten::clamp_max(Tensor self, Tensor|Scalar max) -> Tensor",
                [](const Tensor& x, const Value& max) { return clamp(x, {}, max); });

  ops.primitive("aten::where(Tensor condition, Tensor|Scalar self, Tensor|Scalar other) -> Tensor", prepare_where);
  ops.composite("aten::masked_fill(Tensor self, Tensor mask, Tensor|Scalar value) -> Tensor", masked_fill);
  ops.primitive("aten::nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None) -> Tensor",
                prepare_nan_to_num);
}

}  // namespace rush::ops
