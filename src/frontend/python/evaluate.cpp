// Annotations, and the constants of a file that no Python has run.

#include <algorithm>
#include <cmath>

#include "core/format.h"
#include "frontend/python/sources.h"
#include "ops/dispatch/table.h"
#include "program/source/lexer.h"

namespace rush::scripting::staged {
namespace {

Entity opaque(const Expr& expr) { return {.kind = Entity::Kind::Opaque, .name = std::string(expr.span)}; }

Value apply_to_data(std::string_view op, const std::vector<Value>& values, std::span<const std::string> keywords = {}) {
  const Value result = ops::OperatorTable::builtin().call(op, {values, keywords});
  // The operator's power is always a float, and Python's is not.
  const bool whole = op == "aten::pow" && values[0].is_int() && values[1].is_int() && values[1].to_int() >= 0;
  return whole && std::abs(result.to_float()) <= 0x1p53 ? Value(static_cast<int64_t>(result.to_float())) : result;
}

}  // namespace

const Entity* Sources::evaluate(const Expr& expr, const Entity& scope) {
  const Entity* found = nullptr;
  switch (expr.kind) {
    case Expr::Kind::Name:
      found = scope.handle != nullptr ? host_.global(scope, expr.text) : nullptr;
      if (found == nullptr) found = well_known(expr.text);
      break;
    case Expr::Kind::Attribute: {
      // What is imported only for the type checker still has its usual meaning.
      const Entity* owner = evaluate(expr[0], scope);
      found = owner->kind == Entity::Kind::Opaque ? well_known(expr.text) : member(*owner, expr.text);
      break;
    }
    case Expr::Kind::Ellipsis:
      return keep({.kind = Entity::Kind::Builtin, .name = "..."});
    case Expr::Kind::Inferred:
      return keep({.kind = Entity::Kind::Generic, .name = "Infer", .items = {evaluate(expr[0], scope)}});
    case Expr::Kind::Subscript:
      return evaluate_generic(expr, scope);
    default:
      found = evaluate_data(expr, scope);
  }
  return found != nullptr ? found : keep(opaque(expr));
}

const Entity* Sources::evaluate_text(std::string_view text, const Entity& scope) {
  const std::string source = fmt::format("({})", text);
  try {
    const std::vector<Stmt> statements = parse_python(source, "");
    if (statements.size() == 1 && statements[0].kind == Stmt::Kind::Expression) {
      return evaluate(*statements[0].value, scope);
    }
  } catch (const SyntaxError&) {
    return keep({.name = source});
  }
  return keep({.name = source});
}

const Entity* Sources::evaluate_generic(const Expr& subscript, const Entity& scope) {
  Entity generic = {.kind = Entity::Kind::Generic};
  const Expr& index = subscript[1];
  for (const Expr& item : index.items()) {
    generic.items.push_back(evaluate(item, scope));
  }
  // PyTorch's `BroadcastingList2` and its kin are all one object, so only the spelling tells the length.
  const std::string_view spelling = subscript[0].text;
  if (spelling.starts_with("BroadcastingList") && spelling.back() >= '1' && spelling.back() <= '9') {
    generic.name = "BroadcastingList";
    generic.value = spelling.back() - '0';
    return keep(std::move(generic));
  }
  const Entity* head = evaluate(subscript[0], scope);
  if (head->kind != Entity::Kind::Builtin && head->name != "Infer") return keep(opaque(subscript));
  generic.name = head->name;
  return keep(std::move(generic));
}

const Entity* Sources::evaluate_data(const Expr& expr, const Entity& scope) {
  const auto data = [&](Value value) { return keep({.kind = Entity::Kind::Data, .value = std::move(value)}); };
  if (expr.kind == Expr::Kind::Literal) return data(expr.value);

  std::vector<const Entity*> operands;
  std::vector<Value> values;
  std::vector<std::string> keywords;
  for (const Expr& operand : expr.operands) {
    if (operand.kind == Expr::Kind::Keyword) keywords.emplace_back(operand.text);
    operands.push_back(evaluate(operand.kind == Expr::Kind::Keyword ? operand[0] : operand, scope));
    if (operands.back()->kind == Entity::Kind::Data) values.push_back(operands.back()->value);
  }
  if (expr.kind == Expr::Kind::Binary && expr.text == "|" && !(values.size() == 2 && values[0].is_number())) {
    return keep({.kind = Entity::Kind::Generic, .name = "Union", .items = std::move(operands)});
  }
  if (values.size() + (expr.kind == Expr::Kind::Call ? 1 : 0) != operands.size()) return nullptr;

  switch (expr.kind) {
    case Expr::Kind::Tuple:
      return data(Tuple(std::move(values)));
    case Expr::Kind::List:
      return data(List(std::move(values)));
    case Expr::Kind::Dict: {
      const Dict dict;
      for (size_t i = 0; i < values.size(); i += 2) dict.set(values[i], values[i + 1]);
      return data(dict);
    }
    case Expr::Kind::Unary:
      return expr.text == "-" ? data(apply_to_data("aten::neg", values)) : nullptr;
    case Expr::Kind::Binary:
      return data(apply_to_data(number_operator(expr.text), values));
    case Expr::Kind::Call: {
      const Entity& callee = *operands[0];
      if (callee.kind == Entity::Kind::Operator) return data(apply_to_data(callee.name, values, keywords));
      if (callee.kind != Entity::Kind::Builtin || (callee.name != "float" && callee.name != "int")) return nullptr;
      return data(apply_to_data(callee.name == "int" ? "aten::Int" : "aten::Float", values));
    }
    default:
      return nullptr;
  }
}

}  // namespace rush::scripting::staged
