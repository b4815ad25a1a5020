// Arithmetic on plain numbers. It is TorchScript's, not Python's: ints have 64 bits and wrap around.

#include <algorithm>
#include <cmath>

#include "base/integers.h"
#include "ops/aten/math/element_functions.h"
#include "ops/builtins/semantics.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

bool is_whole(const Value& x) { return x.is_int() || x.is_bool(); }

template <typename Operation>
Value arithmetic(const Value& a, const Value& b) {
  if (is_whole(a) && is_whole(b)) return Operation()(a.to_int(), b.to_int());
  if (a.is_complex() || b.is_complex()) return Operation()(a.to_complex(), b.to_complex());
  return Operation()(a.to_float(), b.to_float());
}

Value divide(const Value& a, const Value& b) {
  if (a.is_complex() || b.is_complex()) return a.to_complex() / b.to_complex();
  return a.to_float() / b.to_float();
}

Value floor_quotient(const Value& a, const Value& b) {
  if (is_whole(a) && is_whole(b)) return floor_div(a.to_int(), divisor(b.to_int()));
  return std::floor(a.to_float() / b.to_float());
}

Value modulo(const Value& a, const Value& b) {
  if (is_whole(a) && is_whole(b)) return floor_mod(a.to_int(), divisor(b.to_int()));
  return std::fmod(b.to_float() + std::fmod(a.to_float(), b.to_float()), b.to_float());
}

Value power(const Value& a, const Value& b) {
  if (a.is_complex() || b.is_complex()) return std::pow(a.to_complex(), b.to_complex());
  return std::pow(a.to_float(), b.to_float());
}

Value negate(const Value& x) {
  if (is_whole(x)) return Minus()(int64_t{0}, x.to_int());
  return x.is_float() ? Value(-x.to_float()) : Value(-x.to_complex());
}

Value magnitude(const Value& x) {
  if (x.is_tensor()) return abs(x.tensor());
  if (is_whole(x)) return x.to_int() < 0 ? negate(x) : x;
  return std::abs(x.to_complex());
}

int64_t truncated(double x) {
  check(x >= -0x1p63 && x < 0x1p63, "the float {} can't be converted to an int", x);
  return static_cast<int64_t>(x);
}

/// A number, or the only element of a tensor.
Value number_in(const Value& x) { return x.is_tensor() ? call<Value>("aten::item", x) : x; }

template <typename Parse>
Value parsed(const std::string& text, std::string_view kind, const Parse& parse) {
  char* end = nullptr;
  errno = 0;
  const Value number = parse(text.c_str(), &end);
  if (text.empty() || end != text.data() + text.size() || errno != 0) fail("{} isn't {}", repr(text), kind);
  return number;
}

Value to_int(const Value& x) {
  if (x.is_string())
    return parsed(x.string(), "an int", [](const char* text, char** end) { return std::strtoll(text, end, 10); });
  const Value number = number_in(x);
  return is_whole(number) ? number.to_int() : truncated(number.to_float());
}

Value to_float(const Value& x) {
  if (x.is_string())
    return parsed(x.string(), "a float", [](const char* text, char** end) { return std::strtod(text, end); });
  return number_in(x).to_float();
}

void define_conversions(Definitions& ops) {
  ops.composite("aten::Int(Tensor|Scalar|str a) -> int", to_int);
  ops.composite("aten::Float(Tensor|Scalar|str a) -> float", to_float);
  ops.composite("aten::Bool(Tensor|Scalar|str a) -> bool", is_true);
  ops.composite("aten::Complex(Tensor|Scalar a) -> complex",
                [](const Value& a) -> Value { return number_in(a).to_complex(); });
  ops.composite("aten::Complex(Tensor|Scalar x, Tensor|Scalar y) -> complex",
                [](const Value& x, const Value& y) -> Value {
                  return Complex(number_in(x).to_float(), number_in(y).to_float());
                });
  ops.composite("aten::ScalarImplicit(Tensor|Scalar a) -> Scalar", number_in);
  ops.composite("aten::IntImplicit(Tensor|Scalar a) -> int", [](const Value& a) { return number_in(a).to_int(); });
  ops.composite("aten::FloatImplicit(Tensor|Scalar a) -> float", [](const Value& a) {
    check(!a.is_tensor() || !a.tensor().requires_grad() || !is_grad_enabled(),
          "a tensor that requires a gradient can't stand for a number. Detach it, or start from a tensor");
    return to_float(a);
  });
  ops.composite("aten::ComplexImplicit(Tensor|Scalar a) -> complex",
                [](const Value& a) -> Value { return number_in(a).to_complex(); });
}

void define_operators(Definitions& ops) {
  using Function = Value (*)(const Value&, const Value&);
  const auto binary = [&](std::string_view name, std::string_view operand, std::string_view result, Function function) {
    ops.composite(fmt::format("aten::{0}({1} a, {1} b) -> {2}", name, operand, result), function);
  };
  binary("add", "Scalar", "Scalar", arithmetic<Plus>);
  binary("sub", "Scalar", "Scalar", arithmetic<Minus>);
  binary("mul", "Scalar", "Scalar", arithmetic<Times>);
  binary("div", "Scalar", "float|complex", divide);
  binary("floordiv", "Scalar", "Scalar", floor_quotient);
  binary("remainder", "Scalar", "Scalar", modulo);
  binary("pow", "Scalar", "float|complex", power);
  binary("divmod", "Scalar", "(Scalar, Scalar)", [](const Value& a, const Value& b) -> Value {
    check(b.to_float() != 0, "division by zero");
    return Tuple{floor_quotient(a, b), modulo(a, b)};
  });
  ops.composite("aten::neg(Scalar a) -> Scalar", negate);
  ops.composite("prim::abs(Tensor|Scalar a) -> Tensor|Scalar", magnitude);

  binary("eq", "Scalar", "bool", [](const Value& a, const Value& b) -> Value { return equal(a, b); });
  binary("ne", "Scalar", "bool", [](const Value& a, const Value& b) -> Value { return !equal(a, b); });
  for (const std::string_view type : {"Scalar", "str"}) {
    binary("lt", type, "bool", [](const Value& a, const Value& b) -> Value { return is_less(a, b); });
    binary("gt", type, "bool", [](const Value& a, const Value& b) -> Value { return is_less(b, a); });
    binary("le", type, "bool", [](const Value& a, const Value& b) -> Value { return is_less(a, b) || equal(a, b); });
    binary("ge", type, "bool", [](const Value& a, const Value& b) -> Value { return is_less(b, a) || equal(a, b); });
  }

  ops.composite("aten::__not__(bool self) -> bool", [](bool a) { return !a; });
  ops.composite("aten::__and__(bool a, bool b) -> bool", [](bool a, bool b) { return a && b; });
  ops.composite("aten::__or__(bool a, bool b) -> bool", [](bool a, bool b) { return a || b; });
  ops.composite("aten::__xor__(bool a, bool b) -> bool", [](bool a, bool b) { return a != b; });
  const auto on_ints = [&](std::string_view name, int64_t (*function)(int64_t, int64_t)) {
    ops.composite(fmt::format("aten::{}(int|bool a, int|bool b) -> int", name), function);
  };
  on_ints("__and__", [](int64_t a, int64_t b) { return a & b; });
  on_ints("__or__", [](int64_t a, int64_t b) { return a | b; });
  on_ints("__xor__", [](int64_t a, int64_t b) { return a ^ b; });
  on_ints("__lshift__", shift_left);
  on_ints("__rshift__", shift_right);
  on_ints("__round_to_zero_floordiv", truncated_quotient);
  on_ints("gcd", greatest_common_divisor);

  ops.composite("aten::__range_length(int lo, int hi, int step) -> int", range_length);
  ops.composite("aten::__derive_index(int index, int start, int step) -> int",
                [](int64_t index, int64_t start, int64_t step) { return Plus()(start, Times()(index, step)); });
}

}  // namespace

void define_numbers(Definitions& ops) {
  define_conversions(ops);
  define_operators(ops);
}

}  // namespace rush::ops
