#include "program/source/constants.h"

#include <charconv>
#include <limits>

#include "base/check.h"
#include "program/source/types.h"

namespace rush::scripting {
namespace {

using Kind = Expr::Kind;

std::optional<Value> special_number(std::string_view name) {
  using Limits = std::numeric_limits<double>;
  const bool imaginary = name.ends_with('j');
  if (imaginary) name.remove_suffix(1);
  if (name != "inf" && name != "nan") return std::nullopt;
  const double number = name == "inf" ? Limits::infinity() : Limits::quiet_NaN();
  return imaginary ? Value(std::complex(0.0, number)) : Value(number);
}

std::optional<Value> scalar(const Expr& expr) {
  if (expr.kind == Kind::Literal) return expr.value;
  if (expr.kind == Kind::Name) return special_number(expr.text);
  if (expr.kind == Kind::Unary && expr.text == "-") {
    const std::optional<Value> operand = scalar(expr[0]);
    if (operand && operand->is_float()) return Value(-operand->to_float());
  }
  if (expr.kind == Kind::Binary && (expr.text == "+" || expr.text == "-")) {
    const std::optional<Value> real = scalar(expr[0]);
    const std::optional<Value> imaginary = scalar(expr[1]);
    if (real && real->is_float() && imaginary && imaginary->is_complex() && imaginary->to_complex().real() == 0) {
      const double size = imaginary->to_complex().imag();
      return Value(std::complex(real->to_float(), expr.text == "+" ? size : -size));
    }
  }
  return std::nullopt;
}

const Value& table_entry(const Library& library, std::string_view name) {
  size_t index = 0;
  const auto [end, error] = std::from_chars(name.data() + 1, name.data() + name.size(), index);
  check<FileError>(error == std::errc() && index < library.constants().size(),
                   "the code uses CONSTANTS.{}, but the archive has {} constants", name, library.constants().size());
  return library.constants()[index];
}

/// What needs no definition looked up, so that an enum's values can't lead back to the enum.
std::optional<Value> plain_constant(const Library& library, const Expr& expr) {
  if (expr.kind == Kind::Attribute && expr[0].is_name("CONSTANTS")) return table_entry(library, expr.text);
  return scalar(expr);
}

std::vector<Value> evaluate_operands(Library& library, const Expr& expr, size_t first = 0) {
  std::vector<Value> values;
  for (size_t i = first; i < expr.operands.size(); ++i) values.push_back(evaluate_constant(library, expr[i]));
  return values;
}

Value evaluate_call(Library& library, const Expr& call) {
  const std::string callee = dotted_name(call[0]);
  if (callee == "annotate" && call.operands.size() == 3) return evaluate_constant(library, call[2]);
  std::vector<Value> arguments = evaluate_operands(library, call, 1);
  if (callee == "torch.device" && arguments.size() == 1) return Device{arguments[0].string()};
  const Definition* definition = callee.starts_with("__torch__.") ? library.find(callee) : nullptr;
  check<UnsupportedError>(definition != nullptr && definition->kind == Definition::Kind::NamedTuple,
                          "a call of {} is not a constant", callee);
  return Tuple(std::move(arguments), defined_type(*definition).names);
}

}  // namespace

std::optional<Value> atomic_constant(Library& library, const Expr& expr) {
  if (std::optional<Value> plain = plain_constant(library, expr)) return plain;
  if (expr.kind != Kind::Attribute) return std::nullopt;
  const std::string owner = dotted_name(expr[0]);
  const Definition* definition = owner.starts_with("__torch__.") ? library.find(owner) : nullptr;
  if (definition == nullptr || definition->kind != Definition::Kind::Enum) return std::nullopt;
  for (const Value& member : enum_members(library, *definition)) {
    if (member[0].string() == expr.text) return member;
  }
  fail<FileError>("{} has no member {}", owner, expr.text);
}

Value evaluate_constant(Library& library, const Expr& expr) {
  if (std::optional<Value> atom = atomic_constant(library, expr)) return std::move(*atom);
  if (expr.kind == Kind::Tuple) return Tuple(evaluate_operands(library, expr));
  if (expr.kind == Kind::List) return List(evaluate_operands(library, expr));
  if (expr.kind == Kind::Call) return evaluate_call(library, expr);
  check<FileError>(expr.kind == Kind::Dict, "a default or a class attribute is not a constant");
  const std::vector<Value> parts = evaluate_operands(library, expr);
  const Dict dict;
  for (size_t i = 0; i < parts.size(); i += 2) dict.set(parts[i], parts[i + 1]);
  return dict;
}

std::vector<Value> enum_members(Library& library, const Definition& definition) {
  check<FileError>(definition.kind == Definition::Kind::Enum, "{} is not an enum", definition.name);
  const Type type = defined_type(definition);
  std::vector<Value> members;
  for (const Stmt& member : definition.source->body) {
    const bool assigns = member.kind == Stmt::Kind::Assign && member.value;
    const std::optional<Value> value = assigns ? plain_constant(library, *member.value) : std::nullopt;
    check<FileError>(value.has_value(), "a member of {} has no constant value", definition.name);
    members.emplace_back(Tuple({member.targets[0].text, *value}, type.names));
  }
  return members;
}

}  // namespace rush::scripting
