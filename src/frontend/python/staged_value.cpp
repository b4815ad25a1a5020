#include "frontend/python/staged_value.h"

#include <algorithm>

#include "core/format.h"
#include "frontend/python/spelling.h"

namespace rush::scripting::staged {
namespace {

std::string explain_basis(const Attribute& attribute) {
  const std::string subject =
      fmt::format("the attribute '{}' of {}", attribute.name(), unqualified(attribute.key.first->name));
  const std::string type = to_string(attribute.type);
  switch (attribute.basis) {
    case Attribute::Basis::Declared:
      return fmt::format("{} has its declared type, {}{}", subject, type,
                         is_union(attribute.type) ? ", because a method assigns it" : "");
    case Attribute::Basis::Narrowed:
      return fmt::format(
          "{} is declared {}. No method assigns it, so it was narrowed to {}, inferred from the instance", subject,
          to_string(*attribute.declared), type);
    case Attribute::Basis::Final:
      return fmt::format("{} is declared constant. Its type, {}, is inferred from its value", subject, type);
    default:
      return fmt::format("{} has the type {}, inferred from the instance", subject, type);
  }
}

}  // namespace

Call Call::after(StagedValue first) const {
  Call call = *this;
  call.values.insert(call.values.begin(), std::move(first));
  for (size_t& position : call.spread) ++position;
  return call;
}

StagedValue constant(const Value& value) {
  // In the order of Value::Kind.
  constexpr Type::Kind kKinds[] = {Type::Kind::None,    Type::Kind::Bool,   Type::Kind::Int,   Type::Kind::Float,
                                   Type::Kind::Complex, Type::Kind::String, Type::Kind::Device};
  return {.type = {kKinds[static_cast<int>(value.kind())]}, .code = spell_scalar(value), .constant = value};
}

StagedValue runtime(Type type, std::string code) {
  return type.kind == Type::Kind::None ? constant({}) : StagedValue{.type = std::move(type), .code = std::move(code)};
}

StagedValue of_entity(const Entity& entity) { return {.form = StagedValue::Form::Entity, .entity = &entity}; }

StagedValue of_series(Series series) {
  return {.form = StagedValue::Form::Series, .series = std::make_shared<const Series>(std::move(series))};
}

StagedValue of_items(StagedValues items) {
  const auto count = static_cast<int64_t>(items.size());
  return of_series(
      {.length = constant(count),
       .item = [items = std::move(items)](const StagedValue& index) { return items[index.constant->to_int()]; },
       .unrolled = count});
}

StagedValue missing(std::string reason) { return {.form = StagedValue::Form::Missing, .text = std::move(reason)}; }

StagedValue tuple_of(StagedValues items) {
  if (!std::ranges::all_of(items, &StagedValue::is_value)) return of_items(std::move(items));
  StagedValue tuple = {.type = {Type::Kind::Tuple},
                       .code = fmt::format("({}{})", spell(items), items.size() == 1 ? "," : "")};
  std::vector<Value> constants;
  for (const StagedValue& item : items) {
    tuple.type.arguments.push_back(item.type);
    if (item.constant) constants.push_back(*item.constant);
  }
  if (constants.size() == items.size()) tuple.constant = Tuple(std::move(constants));
  tuple.items = std::move(items);
  tuple.has_items = true;
  return tuple;
}

std::string spell(const StagedValues& operands, const std::vector<std::string>& keywords) {
  std::string text;
  for (size_t i = 0, positional = operands.size() - keywords.size(); i < operands.size(); ++i) {
    if (i > 0) text += ", ";
    if (i >= positional) text.append(keywords[i - positional]).append("=");
    text += operands[i].code;
  }
  return text;
}

std::string describe(const StagedValue& operand) {
  switch (operand.form) {
    case StagedValue::Form::Value:
      return to_string(operand.type);
    case StagedValue::Form::Entity:
      return fmt::format("'{}'", operand.entity->kind == Entity::Kind::Opaque ? operand.entity->name
                                                                              : unqualified(operand.entity->name));
    case StagedValue::Form::Method:
      return fmt::format("the method '{}'", operand.text);
    case StagedValue::Form::Choice:
      return "a module that is chosen at run time";
    case StagedValue::Form::Slice:
      return "a slice";
    case StagedValue::Form::Unlisted:
      return "the result of tolist()";
    default:
      return "an iterable";
  }
}

void reject(std::string message, const StagedValues& culprits) {
  Fault fault(std::move(message));
  // Where something may be None, that is nearly always the trouble.
  const auto may_be_none = [](const StagedValue& culprit) {
    return culprit.is(Type::Kind::None) || is_union(culprit.type);
  };
  const bool blames_none = std::ranges::any_of(culprits, may_be_none);
  for (const StagedValue& culprit : culprits) {
    if (blames_none && !may_be_none(culprit)) continue;
    if (culprit.attribute != nullptr) fault.notes.push_back(explain_basis(*culprit.attribute));
    if (is_union(culprit.type)) fault.notes.emplace_back("a test with 'is not None' or isinstance narrows a type");
  }
  throw Fault(fault);
}

}  // namespace rush::scripting::staged
