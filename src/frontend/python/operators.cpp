// Calls of operators.

#include <algorithm>

#include "frontend/python/rules.h"
#include "ops/dispatch/overloads.h"

namespace rush::scripting::staged {
namespace {

/// `t[]` in a schema takes any list as it is.
Type wanted_type(const Parameter& parameter, const StagedValue& given) {
  for (const Type& type : alternatives(parameter.type)) {
    if (type.kind != Kind::List) continue;
    if (type.arguments[0].kind == Kind::Any && (given.is(Kind::List) || given.is(Kind::Tuple))) {
      return given.is(Kind::List) ? given.type : list_of(unify_items(given.type.arguments).value_or(kAny));
    }
    if (parameter.list_size > 0 && given.is_number()) return type.arguments[0];
  }
  return parameter.type;
}

/// Drops `out=None` and `requires_grad=False`, which ask for nothing, where no schema lists them.
void drop_idle_keywords(Call& call, std::span<const Schemas::Overload> overloads) {
  for (size_t i = call.keywords.size(); i-- > 0;) {
    const std::string& keyword = call.keywords[i];
    const auto value = call.values.begin() + call.positional_count() + i;
    const bool is_idle =
        (keyword == "out" && value->is(Kind::None)) || (keyword == "requires_grad" && value->is_known(false));
    if (!is_idle || ops::declares(overloads, keyword)) continue;
    call.values.erase(value);
    call.keywords.erase(call.keywords.begin() + i);
  }
}

[[noreturn]] void reject_call(const std::string& name, const Call& call, std::span<const Schemas::Overload> overloads) {
  std::vector<std::string> given(call.values.size());
  for (size_t i = 0, positional = call.positional_count(); i < given.size(); ++i) {
    given[i] = (i < positional ? "" : call.keywords[i - positional] + "=") + describe(call.values[i]);
  }
  try {
    reject(fmt::format("{} can't take ({})", spell_operator(name), join(given)), call.values);
  } catch (Fault& fault) {
    for (const Schemas::Overload& overload : overloads) fault.notes.push_back("it takes " + overload.schema);
    throw;
  }
}

}  // namespace

StagedValue call_operator(Body& body, const std::string& name, Call call) {
  const std::span<const Schemas::Overload> overloads = body.program.schemas.overloads(name);
  if (overloads.empty()) {
    // As in an archive, a missing operator fails only if it is reached.
    for (StagedValue& value : call.values) value = as_value(body, value);
    return body.apply(name, call.values, kTensor, call.keywords);
  }
  drop_idle_keywords(call, overloads);
  ops::respell_keywords(overloads, call.keywords, std::span(call.values).last(call.keywords.size()));

  // A starred list joins the packed ones whole.
  const auto type_for = [&](size_t argument, const Parameter& parameter, bool is_packed) {
    if (!is_packed) return wanted_type(parameter, call.values[argument]);
    const Type list = without_none(parameter.type);
    return std::ranges::count(call.spread, argument) > 0 ? list : list.arguments[0];
  };
  const CallShape shape{call.positional_count(), call.keywords};
  const auto match = ops::choose_overload<ops::Caller::Python>(
      overloads, shape, [&](size_t argument, const Parameter& parameter, bool is_packed) -> std::optional<int> {
        if (!is_packed && std::ranges::count(call.spread, argument) > 0) return std::nullopt;
        return conversion_cost(call.values[argument], type_for(argument, parameter, is_packed), Leniency::Operator);
      });
  if (match.overload == nullptr || (!call.spread.empty() && match.packed_from == ops::kNotPacked))
    reject_call(name, call, overloads);

  const Signature& signature = match.overload->signature;
  std::vector<Type> types(call.values.size(), kAny);  // Variadic arguments and `out` have no parameter.
  ops::visit_arguments(signature, ops::without_out(shape), match.packed_from,
                       [&](size_t argument, const Parameter& parameter, bool is_packed) {
                         types[argument] = type_for(argument, parameter, is_packed);
                         return true;
                       });
  StagedValues values(call.values.size());
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = coerce(body, call.values[i], types[i], "the argument", Leniency::Operator);
  if (match.packed_from != ops::kNotPacked) {
    const auto first = values.begin() + match.packed_from;
    const auto last = values.begin() + call.positional_count();
    for (size_t& position : call.spread) position -= match.packed_from;
    *first = call.spread.empty() ? make_list(body, {first, last}, types[match.packed_from])
                                 : concatenate(body, {first, last}, call.spread);
    values.erase(first + 1, last);
  }
  Type type = signature.result;
  if (type.kind == Kind::Union) type = Type(type.arguments[0]);  // A float, where it could be complex.
  StagedValue result = body.apply(name, values, type, call.keywords);
  result.result_names = match.overload->result_names;
  return result;
}

}  // namespace rush::scripting::staged
