#include "ops/aten/math/element_functions.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/elementwise.h"

namespace rush::ops {
namespace {

using kernels::IntegerFunction;

DType integral_type(const Value& a, const Value& b) {
  const DType common = result_type({a, b});
  check(is_integral(common), "the operands must be integers or bools, but are {}", common);
  return common;
}

template <IntegerFunction kFunction>
void prepare_bitwise(Step& step, const Value& a, const Value& b) {
  vectorised(step, integral_type(a, b), kFunction, a, b);
}

/// Converting the arguments to bool first leaves one kernel for all dtypes.
template <IntegerFunction kFunction>
void prepare_logical(Step& step, const Tensor& a, const Tensor& b) {
  vectorised(step, DType::Bool, kFunction, a, b);
}

template <auto kFunction>
void prepare_on_integers(Step& step, const Value& a, const Value& b) {
  elementwise<Integers>(step, integral_type(a, b), OneAtATime{[](int64_t x, int64_t y) { return kFunction(x, y); }}, a,
                        b);
}

int64_t least_common_multiple(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  const int64_t multiple = Times()(truncated_quotient(a, greatest_common_divisor(a, b)), b);
  return multiple < 0 ? Minus()(int64_t{0}, multiple) : multiple;
}

}  // namespace

void define_bitwise(Definitions& ops) {
  using enum IntegerFunction;
  const auto bitwise = [&](std::string_view name, std::string_view python_name, auto prepare) {
    ops.primitive(fmt::format("aten::{}(Tensor self, Tensor|Scalar other) -> Tensor", name), prepare);
    ops.alias(fmt::format("aten::{}", python_name), fmt::format("aten::{}", name));
    ops.primitive(fmt::format("aten::{}(Scalar self, Tensor other) -> Tensor", name), prepare);
  };
  bitwise("bitwise_and", "__and__", prepare_bitwise<And>);
  bitwise("bitwise_or", "__or__", prepare_bitwise<Or>);
  bitwise("bitwise_xor", "__xor__", prepare_bitwise<Xor>);
  bitwise("bitwise_left_shift", "__lshift__", prepare_bitwise<ShiftLeft>);
  bitwise("bitwise_right_shift", "__rshift__", prepare_bitwise<ShiftRight>);
  ops.primitive("aten::bitwise_not(Tensor self) -> Tensor", [](Step& step, const Tensor& x) {
    prepare_bitwise<Xor>(step, x, x.dtype() == DType::Bool ? Value(true) : Value(-1));
  });

  ops.primitive("aten::logical_and(Tensor self, Tensor other) -> Tensor", prepare_logical<And>);
  ops.primitive("aten::logical_or(Tensor self, Tensor other) -> Tensor", prepare_logical<Or>);
  ops.primitive("aten::logical_xor(Tensor self, Tensor other) -> Tensor", prepare_logical<Xor>);
  ops.composite("aten::logical_not(Tensor self) -> Tensor", [](const Tensor& x) { return eq(x, false); });

  ops.primitive("aten::gcd(Tensor self, Tensor other) -> Tensor", prepare_on_integers<greatest_common_divisor>);
  ops.primitive("aten::lcm(Tensor self, Tensor other) -> Tensor", prepare_on_integers<least_common_multiple>);
}

}  // namespace rush::ops
