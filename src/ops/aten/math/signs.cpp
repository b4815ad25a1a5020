#include "ops/dispatch/define.h"
#include "ops/dispatch/elementwise.h"

namespace rush::ops {
namespace {

using kernels::Activation;
using kernels::Unary;

using DoubleOrComplex = Types<double, Complex>;

constexpr auto magnitude = []<typename T>(T x) {
  if constexpr (std::is_same_v<T, Complex>) {
    // The C library's takes five times as long, for the sake of squares that are out of range.
    const double square = x.real() * x.real() + x.imag() * x.imag();
    return square > 1e-290 && square < 1e290 ? std::sqrt(square) : std::abs(x);
  } else {
    return std::abs(x);
  }
};

constexpr auto direction = []<typename T>(T x) {
  if constexpr (std::is_same_v<T, Complex>) {
    return x == 0.0 ? T(0) : x / std::abs(x);
  } else {
    return x > 0 ? T(1) : x < 0 ? T(-1) : T(0);
  }
};

}  // namespace

void define_signs(Definitions& ops) {
  ops.primitive("aten::neg(Tensor self) -> Tensor", [](Step& step, const Tensor& x) {
    check(x.dtype() != DType::Bool, "a bool tensor can't be negated. Use ~");
    if (is_integral(x.dtype())) return vectorised(step, x.dtype(), kernels::IntegerFunction::Subtract, 0, x);
    vectorised_or<DoubleOrComplex>(step, x.dtype(), Activation{Unary::Negate}, std::negate(), x);
  });
  ops.alias("aten::negative", "aten::neg");
  ops.composite("aten::positive(Tensor(a) self) -> Tensor(a)", [](const Tensor& x) { return x; });
  ops.primitive("aten::abs(Tensor self) -> Tensor", [](Step& step, const Tensor& x) {
    if (is_integral(x.dtype())) return vectorised(step, x.dtype(), kernels::IntegerFunction::Magnitude, x, 0);
    vectorised_or<DoubleOrComplex>(step, x.dtype(), Activation{Unary::Abs}, magnitude, x);
  });
  ops.alias("aten::absolute", "aten::abs");
  ops.primitive("aten::sgn(Tensor self) -> Tensor",
                [](Step& step, const Tensor& x) { elementwise<Numbers>(step, x.dtype(), direction, x); });
  ops.composite("aten::sign(Tensor self) -> Tensor", [](const Tensor& x) {
    check(!is_complex(x.dtype()), "a complex tensor has no sign. Use sgn");
    return call("aten::sgn", x);
  });
  ops.primitive("aten::copysign(Tensor self, Tensor|Scalar other) -> Tensor", [](Step& step, const Value& a,
                                                                                 const Value& b) {
    elementwise<Floats>(step, inexact(result_type({a, b})), [](auto x, auto y) { return std::copysign(x, y); }, a, b);
  });
  ops.composite("aten::heaviside(Tensor self, Tensor values) -> Tensor", [](const Tensor& x, const Tensor& at_zero) {
    return where(eq(x, 0), at_zero, to(gt(x, 0), x.dtype()));
  });
}

}  // namespace rush::ops
