#include "ops/define.h"
#include "ops/elementwise.h"

namespace rush::ops {
namespace {

using kernels::Binary;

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

/// `a + alpha * b`, or `a - alpha * b`.
template <Binary kFunction, typename Operation>
void prepare_sum(Step& step, const Value& a, const Value& b, const Value& alpha) {
  const DType common = result_type({a, b});
  check(kFunction == Binary::Add || common != DType::Bool, "bool tensors can't be subtracted. Use ^ or ~");
  if (equal(alpha, 1)) return vectorised_or<Numbers>(step, common, kFunction, Operation(), a, b);
  if (!alpha.is_int() && !can_cast(natural_dtype(alpha), common))
    fail("alpha is {}, but the operands are {}", describe(alpha), common);
  elementwise<Numbers>(step, common, [](auto x, auto y, auto k) { return Operation()(x, Times()(k, y)); }, a, b, alpha);
}

void prepare_multiply_add(Step& step, const Tensor& x, const Tensor& scale, const Tensor& shift) {
  if (compute_dtype(x.dtype()) != DType::Float32) {
    return elementwise<Floats>(step, x.dtype(), [](auto a, auto b, auto c) { return a * b + c; }, x, scale, shift);
  }
  const auto apply = [](const Lane* lanes, void* out, int64_t count) {
    kernels::multiply_add(lanes[0].row(), lanes[1].row(), lanes[2].row(), static_cast<float*>(out), count);
  };
  const Value operands[] = {x, scale, shift};
  map_rows(step, x.dtype(), operands, {DType::Float32, 1, apply});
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
                  vectorised_or<Numbers>(step, result_type({a, b}), Binary::Multiply, Times(), a, b);
                });
  ops.primitive("aten::true_divide(Tensor self, Tensor|Scalar other) -> Tensor",
                [](Step& step, const Value& a, const Value& b) {
                  vectorised_or<Inexact>(step, inexact(result_type({a, b})), Binary::Divide, std::divides(), a, b);
                });
  ops.composite("aten::div(Tensor self, Tensor|Scalar other) -> Tensor",
                [](const Tensor& a, const Value& b) { return a / b; });
  // The result has the dtype of `self`, so that a norm can scale a half tensor by float32 factors.
  ops.primitive("rush::multiply_add(Tensor self, Tensor scale, Tensor shift) -> Tensor", prepare_multiply_add);
}

}  // namespace rush::ops
