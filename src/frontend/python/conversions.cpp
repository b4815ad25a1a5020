// The conversions that need no asking.

#include <algorithm>

#include "frontend/python/rules.h"

namespace rush::scripting::staged {
namespace {

/// The parts that would be converted one by one, without emitting code to get them.
std::optional<StagedValues> convertible_parts(const StagedValue& operand) {
  if (operand.has_items) return operand.items;
  if (!operand.is(Kind::Tuple)) return std::nullopt;
  StagedValues parts(operand.type.arguments.size());
  for (size_t i = 0; i < parts.size(); ++i) parts[i].type = operand.type.arguments[i];
  return parts;
}

std::optional<int> cost_of_parts(const StagedValue& operand, const Type& type, Leniency leniency) {
  const std::optional<StagedValues> parts = convertible_parts(operand);
  if (!parts || (type.kind == Kind::Dict) != operand.is(Kind::Dict)) return std::nullopt;
  if (type.kind == Kind::Tuple && parts->size() != type.arguments.size()) return std::nullopt;
  int most = 0;
  for (size_t i = 0; i < parts->size(); ++i) {
    const std::optional<int> cost = conversion_cost((*parts)[i], type.arguments[i % type.arguments.size()], leniency);
    if (!cost) return std::nullopt;
    most = std::max(most, *cost);
  }
  return most + kContainerCost;
}

/// The member of a union that the operand is nearest to.
std::optional<std::pair<int, Type>> nearest_member(const StagedValue& operand, const Type& type, Leniency leniency) {
  std::optional<std::pair<int, Type>> best;
  for (const Type& member : alternatives(type)) {
    const std::optional<int> cost = conversion_cost(operand, member, leniency);
    if (cost && (!best || *cost < best->first)) best = {*cost, member};
  }
  return best;
}

}  // namespace

std::optional<int> conversion_cost(const StagedValue& operand, const Type& type, Leniency leniency) {
  if (operand.is_value() && accepts(type, operand.type)) return 0;
  if (is_union(type)) {
    const auto best = nearest_member(operand, type, leniency);
    return best ? std::optional(best->first) : std::nullopt;
  }
  if (operand.form == Form::Unlisted)
    return type.kind == Kind::List || is_numeric(type) ? std::optional(1) : std::nullopt;
  if (!operand.is_value())
    return operand.form == Form::Series && type.kind == Kind::List ? std::optional(1) : std::nullopt;
  if (type.kind == Kind::List || type.kind == Kind::Tuple || type.kind == Kind::Dict)
    return cost_of_parts(operand, type, leniency);
  return rush::conversion_cost(operand.type.kind, type.kind, leniency);
}

StagedValue convert(Body& body, const StagedValue& operand, const Type& type) {
  if (operand.is_value() && accepts(type, operand.type)) return operand;
  if (is_union(type)) return convert(body, operand, nearest_member(operand, type, Leniency::Operator).value().second);
  if (operand.form == Form::Unlisted)
    return body.let(type, fmt::format("annotate({}, {}.tolist())", spell(type), operand.items[0].code));
  if (!operand.is_value()) return coerce(body, to_list(body, operand), type, "the list");
  switch (type.kind) {
    case Kind::List:
      return make_list(body, *known_items(body, operand), type.arguments[0]);
    case Kind::Dict:
      return make_dict(body, operand.items, type);
    case Kind::Tuple: {
      StagedValues items = *known_items(body, operand);
      for (size_t i = 0; i < items.size(); ++i) items[i] = convert(body, items[i], type.arguments[i]);
      return type.names ? body.let(type, fmt::format("{}({})", spell(type), spell(items))) : tuple_of(items);
    }
    case Kind::Device:
      return body.apply("aten::device", {operand}, type);
    case Kind::Number:
      return operand.is(Kind::Tensor) ? body.apply("aten::item", {operand}, type) : operand;
    case Kind::Complex:
      return body.let(type, fmt::format("complex({}, 0.)", operand.code));
    default:
      return body.apply(type.kind == Kind::Int     ? "aten::Int"
                        : type.kind == Kind::Float ? "aten::Float"
                                                   : "aten::Bool",
                        {operand}, type);
  }
}

StagedValue coerce(Body& body, const StagedValue& operand, const Type& type, std::string_view subject,
                   Leniency leniency) {
  if (type.kind == Kind::Any) return as_value(body, operand);
  if (conversion_cost(operand, type, leniency)) return convert(body, operand, type);
  guess_again(body, operand, without_none(type));
  if (operand.form == Form::Missing) as_value(body, operand);
  reject(fmt::format("{} must be {}, but is {}", subject, to_string(type), describe(operand)), {operand});
}

StagedValue as_earlier_number(Body& body, const Type& earlier, const StagedValue& value) {
  if (!value.is(Kind::Tensor) || (earlier.kind != Kind::Int && earlier.kind != Kind::Float)) return value;
  body.program.decisions.gives_number_a_tensor = true;
  if (!body.program.decisions.keeps_numbers) return value;
  return body.let(earlier, fmt::format("annotate({}, {})", spell(earlier), value.code));
}

StagedValue uninitialized(const Type& type) { return runtime(type, fmt::format("uninitialized({})", spell(type))); }

}  // namespace rush::scripting::staged
