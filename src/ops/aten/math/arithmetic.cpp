#include "kernels/arithmetic_complex64.h"
#include "kernels/arithmetic_float64.h"
#include "ops/aten/math/element_functions.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/elementwise.h"

namespace rush::ops {
namespace {

using kernels::Binary;
using kernels::IntegerFunction;

/// One of the four operations, by a vector kernel where there is one, and otherwise by `Operation`.
template <typename Operation>
void prepare_arithmetic(Step& step, DType common, Binary function, const Value& a, const Value& b) {
  if (is_integral(common)) {
    using enum IntegerFunction;
    return vectorised(step, common,
                      function == Binary::Add        ? Add
                      : function == Binary::Subtract ? Subtract
                                                     : Multiply,
                      a, b);
  }
  const Value operands[] = {a, b};
  if (common == DType::Complex64 && function != Binary::Divide) {
    const auto apply = [function](const Lane* lanes, void* out, int64_t count) {
      kernels::complex64::binary(function, lanes[0].row(), lanes[1].row(), static_cast<float*>(out), count);
    };
    return map_rows(step, common, operands, {common, 2, apply, common});
  }
  if (common != DType::Float64) return vectorised_or<Types<Complex>>(step, common, function, Operation(), a, b);
  const auto apply = [function](const Lane* lanes, void* out, int64_t count) {
    const auto row = [&](int i) {
      return kernels::float64::Row{static_cast<const double*>(lanes[i].values), lanes[i].repeated};
    };
    kernels::float64::binary(function, row(0), row(1), static_cast<double*>(out), count);
  };
  map_rows(step, common, operands, {DType::Float64, 2, apply});
}

/// `a + alpha * b`, or `a - alpha * b`.
template <Binary kFunction, typename Operation>
void prepare_sum(Step& step, const Value& a, const Value& b, const Value& alpha) {
  const DType common = result_type({a, b});
  check(kFunction == Binary::Add || common != DType::Bool, "bool tensors can't be subtracted. Use ^ or ~");
  if (equal(alpha, 1)) return prepare_arithmetic<Operation>(step, common, kFunction, a, b);
  if (!alpha.is_int() && !can_cast(natural_dtype(alpha), common))
    fail("alpha is {}, but the operands are {}", describe(alpha), common);
  elementwise<Numbers>(step, common, [](auto x, auto y, auto k) { return Operation()(x, Times()(k, y)); }, a, b, alpha);
}

void prepare_multiply_add(Step& step, const Tensor& x, const Tensor& scale, const Tensor& shift) {
  const auto multiply_add = [](auto a, auto b, auto c) { return a * b + c; };
  vectorised_or<Floats>(step, x.dtype(), kernels::multiply_add, multiply_add, x, scale, shift);
}

/// `value * factor`, in the dtype that holds the whole expression's intermediate results.
Tensor scaled(const Tensor& factor, const Value& value, DType common) {
  const DType wide = is_half(common) ? DType::Float32 : common;
  return equal(value, 1) ? to(factor, wide) : to(factor, wide) * scalar_tensor(value, wide);
}

Tensor addcmul(const Tensor& x, const Tensor& a, const Tensor& b, const Value& value) {
  const DType common = result_type({x, a, b});
  return to(x + scaled(a, value, common) * b, common);
}

Tensor addcdiv(const Tensor& x, const Tensor& a, const Tensor& b, const Value& value) {
  const DType common = result_type({x, a, b});
  check(compute_dtype(result_type({a, b})) != DType::Int64, "tensor1 and tensor2 must not both be integers");
  return to(x + scaled(a, value, common) / b, common);
}

void prepare_lerp(Step& step, const Tensor& start, const Tensor& end, const Value& weight) {
  require_same_dtype(start, end, "end");
  // Measuring from the nearer end makes weights of 0 and 1 exact.
  const auto lerp = []<typename T>(T a, T b, T t) {
    return std::abs(t) < 0.5f ? a + t * (b - a) : b - (b - a) * (T(1) - t);
  };
  elementwise<Inexact>(step, start.dtype(), lerp, start, end, weight);
}

}  // namespace

void define_arithmetic(Definitions& ops) {
  ops.primitive("aten::add(Tensor self, Tensor|Scalar other, Scalar alpha=1) -> Tensor",
                prepare_sum<Binary::Add, Plus>);
  ops.primitive("aten::sub(Tensor self, Tensor|Scalar other, Scalar alpha=1) -> Tensor",
                prepare_sum<Binary::Subtract, Minus>);
  ops.primitive("aten::rsub(Tensor self, Tensor|Scalar other, Scalar alpha=1) -> Tensor",
                [](Step& step, const Value& a, const Value& b, const Value& alpha) {
                  prepare_sum<Binary::Subtract, Minus>(step, b, a, alpha);
                });
  ops.primitive("aten::mul(Tensor self, Tensor|Scalar other) -> Tensor",
                [](Step& step, const Value& a, const Value& b) {
                  prepare_arithmetic<Times>(step, result_type({a, b}), Binary::Multiply, a, b);
                });
  ops.primitive("aten::true_divide(Tensor self, Tensor|Scalar other) -> Tensor",
                [](Step& step, const Value& a, const Value& b) {
                  prepare_arithmetic<std::divides<>>(step, inexact(result_type({a, b})), Binary::Divide, a, b);
                });
  // Exported programs may have the number on the left.
  ops.composite(
      "aten::add(Scalar self, Tensor other, Scalar alpha=1) -> Tensor",
      [](const Value& a, const Tensor& b, const Value& alpha) { return (equal(alpha, 1) ? b : b * alpha) + a; });
  ops.composite("aten::sub(Scalar self, Tensor other, Scalar alpha=1) -> Tensor",
                [](const Value& a, const Tensor& b, const Value& alpha) { return call("aten::rsub", b, a, alpha); });
  ops.composite("aten::mul(Scalar self, Tensor other) -> Tensor",
                [](const Value& a, const Tensor& b) { return b * a; });
  ops.alias("aten::subtract", "aten::sub");
  ops.alias("aten::multiply", "aten::mul");

  ops.composite("aten::addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor", addcmul);
  ops.composite("aten::addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor", addcdiv);
  ops.primitive("aten::lerp(Tensor self, Tensor end, Tensor|Scalar weight) -> Tensor", prepare_lerp);
  // The result has the dtype of `self`, so that a norm can scale a half tensor by float32 factors.
  ops.primitive("rush::multiply_add(Tensor self, Tensor scale, Tensor shift) -> Tensor", prepare_multiply_add);
}

}  // namespace rush::ops
