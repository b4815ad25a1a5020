// Expressions by kind, and the values of globals.

#include <algorithm>

#include "frontend/python/rules.h"

namespace rush::scripting::staged {
namespace {

StagedValue variable(Body& body, std::string_view name) {
  if (const StagedValue* local = body.scope.find(name)) {
    if (local->form == Form::Missing) reject(fmt::format("'{}' {}", name, local->text), local->items);
    body.suspect(*local);
    return *local;
  }
  const Entity* global = body.program.sources.host().global(body.function(), name);
  if (global == nullptr) global = well_known(name);
  if (global == nullptr) reject(fmt::format("the name '{}' is not defined", name));
  return load(body, *global);
}

StagedValue narrowed_attribute(Body& body, const Expr& expr) {
  const StagedValue value = get_attribute(body, evaluate(body, expr[0]), std::string(expr.text));
  const StagedValue* fact = is_union(value.type) ? body.scope.find(dotted_name(expr)) : nullptr;
  return fact != nullptr && accepts(value.type, fact->type) ? narrow(body, value, fact->type) : value;
}

StagedValue evaluate_by_kind(Body& body, const Expr& expr) {
  switch (expr.kind) {
    case Expr::Kind::Name:
      return variable(body, expr.text);
    case Expr::Kind::Literal:
      return constant(expr.value);
    case Expr::Kind::Attribute:
      return narrowed_attribute(body, expr);
    case Expr::Kind::Subscript: {
      const StagedValue container = evaluate(body, expr[0]);
      return get_item(body, container, evaluate_indices(body, container, expr[1]));
    }
    case Expr::Kind::Call:
      return evaluate_call(body, expr);
    case Expr::Kind::Tuple:
    case Expr::Kind::List:
    case Expr::Kind::Dict:
    case Expr::Kind::Comprehension:
      return display(body, expr);
    case Expr::Kind::Unary:
      return expr.text == "not" ? test(body, expr).flag : unary(body, expr.text, evaluate(body, expr[0]));
    case Expr::Kind::Binary: {
      if (expr.text == "and" || expr.text == "or") return short_circuit(body, expr);
      const StagedValue left = evaluate(body, expr[0]);
      return binary(body, expr.text, left, evaluate(body, expr[1]));
    }
    case Expr::Kind::Comparison:
      return evaluate_comparison(body, expr);
    case Expr::Kind::Conditional:
      return body.choose(
          test(body, expr[1]), [&] { return evaluate(body, expr[0]); }, [&] { return evaluate(body, expr[2]); });
    case Expr::Kind::Formatted:
      return formatted(body, expr);
    case Expr::Kind::Unsupported:
      unsupported(expr.text);
    default:
      unsupported(fmt::format("'{}' in this place", expr.span));
  }
}

}  // namespace

StagedValue evaluate(Body& body, const Expr& expr) {
  // An error leaves the place at the innermost expression.
  const Body::Place outer = std::exchange(body.place, {expr.span, expr.line});
  StagedValue result = evaluate_by_kind(body, expr);
  body.place = outer;
  return result;
}

StagedValue evaluate_value(Body& body, const Expr& expr) { return as_value(body, evaluate(body, expr)); }

StagedValue as_value(Body& body, const StagedValue& operand) {
  if (operand.is_value()) return operand;
  if (operand.form == Form::Series) return to_list(body, operand);
  if (operand.form == Form::Unlisted) reject("the result of tolist() needs an annotation, such as list[int]");
  if (operand.form == Form::Missing) reject("the value " + operand.text, operand.items);
  unsupported(fmt::format("using {} as a value", describe(operand)));
}

StagedValue load(Body& body, const Entity& entity) {
  if (entity.kind == Entity::Kind::CustomTuple) {
    StagedValues items(entity.items.size());
    for (size_t i = 0; i < items.size(); ++i) items[i] = load(body, *entity.items[i]);
    StagedValue tuple = tuple_of(std::move(items));
    tuple.entity = &entity;
    return tuple;
  }
  const std::optional<Type> type =
      entity.kind == Entity::Kind::Data ? body.program.type_of(entity.value) : std::nullopt;
  const std::optional<Value> value = type ? body.program.fit(entity.value, *type) : std::nullopt;
  if (!value) return of_entity(entity);
  StagedValue loaded = load(body, *value, *type);
  loaded.is_dtype = entity.name == "dtype";
  return loaded;
}

StagedValue load(Body& body, const Value& value, const Type& type) {
  if (value.kind() <= Value::Kind::Device) return constant(value);
  if (type.kind == Kind::Tuple && !type.names) {
    StagedValues items(value.items().size());
    for (size_t i = 0; i < items.size(); ++i) items[i] = load(body, value.items()[i], type.arguments[i]);
    return tuple_of(std::move(items));
  }
  if (type.kind == Kind::Enum) return {.type = type, .code = body.program.literal(value, type), .constant = value};
  return body.let(type, body.program.literal(value, type));
}

Value require_constant(const StagedValue& operand, const Type& type, std::string_view subject) {
  if (!operand.is(type.kind))
    reject(fmt::format("{} must be {}, but is {}", subject, to_string(type), describe(operand)), {operand});
  if (operand.constant) return *operand.constant;
  Fault fault(fmt::format("{} must be known while compiling", subject));
  fault.wants_constant = true;
  throw Fault(fault);
}

}  // namespace rush::scripting::staged
