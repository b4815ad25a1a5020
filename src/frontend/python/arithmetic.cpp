// Python's operators, with Python's meaning for numbers.

#include <algorithm>

#include "frontend/python/rules.h"

namespace rush::scripting::staged {
namespace {

[[noreturn]] void reject_operands(std::string_view symbol, const StagedValue& a, const StagedValue& b) {
  reject(fmt::format("'{}' can't be applied to {} and {}", symbol, describe(a), describe(b)), {a, b});
}

StagedValue on_numbers(Body& body, std::string_view symbol, const StagedValue& a, const StagedValue& b) {
  const std::string_view op = number_operator(symbol);
  if (a.is(Kind::Bool) && b.is(Kind::Bool) && (symbol == "&" || symbol == "|" || symbol == "^"))
    return body.apply(op, {a, b}, kBool);
  const auto plain = [&](const StagedValue& x) { return x.is(Kind::Bool) ? body.apply("aten::Int", {x}, kInt) : x; };
  const Type type = promoted(a.type, b.type);
  if (symbol == "@" || (op.starts_with("aten::__") && type.kind != Kind::Int)) reject_operands(symbol, a, b);
  if (symbol != "/" && symbol != "**") return body.apply(op, {plain(a), plain(b)}, type);
  const StagedValue real = body.apply(op, {plain(a), plain(b)}, type.kind == Kind::Complex ? kComplex : kFloat);
  const bool is_whole = symbol == "**" && type.kind == Kind::Int && b.constant && b.constant->to_int() >= 0;
  return is_whole ? body.apply("aten::Int", {real}, kInt) : real;
}

std::string tensor_operator(std::string_view symbol) {
  return std::string(symbol == "//" ? "aten::floor_divide" : number_operator(symbol));
}

StagedValue number_with_tensor(Body& body, std::string_view symbol, const StagedValue& number,
                               const StagedValue& tensor) {
  if (symbol == "-") return call_operator(body, "aten::rsub", {{tensor, number}});
  if (symbol == "/") return binary(body, "*", call_operator(body, "aten::reciprocal", {{tensor}}), number);
  if (symbol == "**" || symbol == "%") return call_operator(body, tensor_operator(symbol), {{number, tensor}});
  if (symbol == "//" || symbol == "<<" || symbol == ">>")
    return binary(body, symbol, body.apply("prim::NumToTensor", {number}, kTensor), tensor);
  return binary(body, symbol, tensor, number);
}

StagedValue on_sequences(Body& body, std::string_view symbol, const StagedValue& a, const StagedValue& b) {
  if (symbol == "*" && a.is(Kind::Int) && !b.is_number()) return on_sequences(body, symbol, b, a);
  if (symbol == "*" && a.is(Kind::Tuple) && b.is(Kind::Int) && b.constant) {
    const StagedValues once = *known_items(body, a);
    StagedValues all;
    for (int64_t i = 0; i < b.constant->to_int(); ++i) all.insert(all.end(), once.begin(), once.end());
    return tuple_of(all);
  }
  const auto is_sequence = [](const StagedValue& x) { return x.is(Kind::List) || x.is(Kind::Tuple); };
  if (symbol == "*" && is_sequence(a) && b.is(Kind::Int)) {
    const StagedValue list = to_list(body, a);
    return body.apply("aten::mul", {list, b}, list.type);
  }
  if (symbol != "+" || !is_sequence(a) || !is_sequence(b)) reject_operands(symbol, a, b);
  if (a.is(Kind::Tuple) && b.is(Kind::Tuple)) {
    StagedValues all = *known_items(body, a);
    const StagedValues rest = *known_items(body, b);
    all.insert(all.end(), rest.begin(), rest.end());
    return tuple_of(all);
  }
  const Type& type = a.is(Kind::List) && conversion_cost(b, a.type) ? a.type : b.is(Kind::List) ? b.type : a.type;
  return body.apply("aten::add", {coerce(body, a, type, "the left side"), coerce(body, b, type, "the right side")},
                    type);
}

}  // namespace

std::string special_method(std::string_view symbol, std::string_view prefix) {
  std::string_view name = symbol == "/" ? "truediv" : symbol == "%" ? "mod" : number_operator(symbol).substr(6);
  if (name.starts_with("__")) name = name.substr(2, name.size() - 4);
  return fmt::format("__{}{}__", prefix, name);
}

Type promoted(const Type& a, const Type& b) {
  for (const Kind kind : {Kind::Complex, Kind::Float, Kind::Number}) {
    if (a.kind == kind || b.kind == kind) return {kind};
  }
  return kInt;
}

StagedValue unary(Body& body, std::string_view symbol, const StagedValue& operand) {
  if (symbol == "not") return negation(body, truth(body, operand));
  if (operand.is(Kind::Tensor))
    return symbol == "+" ? operand : body.apply(symbol == "-" ? "aten::neg" : "aten::bitwise_not", {operand}, kTensor);
  const char* method = symbol == "-" ? "__neg__" : symbol == "~" ? "__invert__" : "__pos__";
  if (std::optional<StagedValue> own = call_special(body, operand, method)) return *own;
  if (!operand.is_number()) reject(fmt::format("'{}' can't be applied to {}", symbol, describe(operand)), {operand});
  return symbol == "~" ? binary(body, "-", constant(-1), operand)
                       : binary(body, "*", operand, constant(symbol == "-" ? -1 : 1));
}

StagedValue binary(Body& body, std::string_view symbol, const StagedValue& a, const StagedValue& b) {
  if (a.is_number() && b.is_number()) return on_numbers(body, symbol, a, b);
  if (a.is(Kind::Tensor) && (b.is(Kind::Tensor) || b.is_number()))
    return call_operator(body, tensor_operator(symbol), {{a, b}});
  if (a.is_number() && b.is(Kind::Tensor)) return number_with_tensor(body, symbol, a, b);
  if (a.is(Kind::String) && symbol == "+" && b.is(Kind::String)) return body.apply("aten::add", {a, b}, kString);
  if (a.is(Kind::String) && symbol == "%") {
    return body.apply("aten::percentFormat",
                      Call{b.is(Kind::Tuple) ? *known_items(body, b) : StagedValues{as_value(body, b)}}.after(a).values,
                      kString);
  }
  if (std::optional<StagedValue> own = call_special(body, a, special_method(symbol), {b})) return *own;
  return on_sequences(body, symbol, a, b);
}

StagedValue in_place(Body& body, std::string_view symbol, const StagedValue& a, const StagedValue& b) {
  if (std::optional<StagedValue> own = call_special(body, a, special_method(symbol, "i"), {b})) return *own;
  if (a.is(Kind::List)) {
    if (symbol == "*") return body.apply("aten::mul_", {a, coerce(body, b, kInt, "the count")}, a.type);
    if (symbol != "+") unsupported(fmt::format("'{}=' on a list", symbol));
    call_container_method(body, a, "extend", {{b}});
    return a;
  }
  if (!a.is(Kind::Tensor)) return binary(body, symbol, a, b);
  if (!b.is(Kind::Tensor) && !b.is_number()) reject_operands(symbol, a, b);
  std::string name = tensor_operator(symbol);
  name.ends_with("__") ? name.insert(8, "i") : name.append("_");
  return call_operator(body, name, {{a, b}});
}

}  // namespace rush::scripting::staged
