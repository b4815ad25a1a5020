// Calls of operators.

#include <algorithm>

#include "frontend/python/rules.h"
#include "ops/dispatch/overloads.h"
#include "rushlight/core/dtype.h"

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

/// A call, in the spelling of the overload that takes it.
struct Resolved {
  Call call;
  ops::Match<Schemas::Overload> match;
};

/// A starred list joins the packed arguments whole.
Type type_for(const Call& call, size_t argument, const Parameter& parameter, bool is_packed) {
  if (!is_packed) return wanted_type(parameter, call.values[argument]);
  const Type list = without_none(parameter.type);
  return std::ranges::count(call.spread, argument) > 0 ? list : list.arguments[0];
}

std::optional<Resolved> resolve_among(std::span<const Schemas::Overload> overloads, Call call) {
  drop_idle_keywords(call, overloads);
  ops::respell_keywords(overloads, call.keywords, std::span(call.values).last(call.keywords.size()));
  const auto match = ops::choose_overload<ops::Caller::Python>(
      overloads, CallShape{call.positional_count(), call.keywords},
      [&](size_t argument, const Parameter& parameter, bool is_packed) -> std::optional<int> {
        if (!is_packed && std::ranges::count(call.spread, argument) > 0) return std::nullopt;
        return conversion_cost(call.values[argument], type_for(call, argument, parameter, is_packed),
                               Leniency::Operator);
      });
  if (match.overload == nullptr || (!call.spread.empty() && match.packed_from == ops::kNotPacked)) return std::nullopt;
  return Resolved{std::move(call), match};
}

/// Eager PyTorch lets a list be spread out only if it is the sole parameter, and TorchScript whenever it is the last,
/// as in `x.unflatten(0, 4, 2)`. Nothing unless an overload takes the call that way.
std::optional<Call> with_last_list_packed(std::span<const Schemas::Overload> overloads, const Call& call) {
  for (const Schemas::Overload& overload : overloads) {
    const std::vector<Parameter>& parameters = overload.signature.parameters;
    const size_t count = std::ranges::count(parameters, false, &Parameter::keyword_only);
    if (count == 0 || count > call.positional_count() || parameters[count - 1].type.kind != Kind::List) continue;
    Call packed = call;
    const auto first = packed.values.begin() + count - 1;
    const auto last = packed.values.begin() + call.positional_count();
    *first = tuple_of({first, last});
    packed.values.erase(first + 1, last);
    if (call.spread.empty() && resolve_among({&overload, 1}, packed)) return packed;
  }
  return std::nullopt;
}

/// The call with each argument converted, and with one list for those that were spread out.
Call with_conversions(Body& body, const Resolved& resolved) {
  const auto& [call, match] = resolved;
  std::vector<Type> types(call.values.size(), kAny);  // Variadic arguments and `out` have no parameter.
  ops::visit_arguments(match.overload->signature, ops::without_out({call.positional_count(), call.keywords}),
                       match.packed_from, [&](size_t argument, const Parameter& parameter, bool is_packed) {
                         types[argument] = type_for(resolved.call, argument, parameter, is_packed);
                         return true;
                       });
  StagedValues values(call.values.size());
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = coerce(body, call.values[i], types[i], "the argument", Leniency::Operator);
  if (match.packed_from != ops::kNotPacked) {
    const auto first = values.begin() + match.packed_from;
    const auto last = values.begin() + call.positional_count();
    std::vector<size_t> spread = call.spread;
    for (size_t& position : spread) position -= match.packed_from;
    *first = spread.empty() ? make_list(body, {first, last}, types[match.packed_from])
                            : concatenate(body, {first, last}, spread);
    values.erase(first + 1, last);
  }
  return {std::move(values), call.keywords};
}

/// The call as an archive has it, where only keyword-only parameters are passed by name. That is the form in which the
/// operator table takes every overload that it has.
Call by_position(Body& body, const Signature& signature, Call call) {
  StagedValues defaults;  // Those for the parameters that have been passed over.
  for (size_t i = call.positional_count(); i < signature.parameters.size(); ++i) {
    const Parameter& parameter = signature.parameters[i];
    if (parameter.keyword_only || call.keywords.empty()) break;
    const auto keyword = std::ranges::find(call.keywords, parameter.name);
    if (keyword == call.keywords.end()) {
      defaults.push_back(load(body, *parameter.default_value, without_none(parameter.type)));
      continue;
    }
    const auto named = call.values.begin() + call.positional_count();
    const auto value = named + (keyword - call.keywords.begin());
    std::rotate(named, value, value + 1);
    call.values.insert(named, defaults.begin(), defaults.end());
    call.keywords.erase(keyword);
    defaults.clear();
  }
  return call;
}

/// PyTorch's overloads of one operator may call their first parameter `self` or `input`, so a name would rule some out.
Call with_input_first(const Signature& signature, Call call) {
  if (call.positional_count() > 0 || signature.parameters.empty() || signature.parameters[0].keyword_only) return call;
  const auto keyword = std::ranges::find(call.keywords, signature.parameters[0].name);
  if (keyword == call.keywords.end()) return call;
  const auto value = call.values.begin() + (keyword - call.keywords.begin());
  std::rotate(call.values.begin(), value, value + 1);
  call.keywords.erase(keyword);
  return call;
}

/// PyTorch's compiler takes no bool where a schema says Scalar, though its operators do. A tensor with no dimensions
/// promotes as the bool would. Where no overload takes one, an int does as well, unless it decides the dtype.
Call without_bool_scalars(Body& body, const Signature& signature, const Call& given) {
  Call call = given;
  const auto replace = [&](size_t argument, const Parameter& parameter, bool /*is_packed*/) {
    const StagedValue& flag = given.values[argument];
    if (!flag.is(Kind::Bool) || find_kind(parameter.type, Kind::Number) == nullptr) return true;
    call.values[argument] = {.type = kTensor};
    const std::optional<Resolved> other = resolve_among(body.program.schemas.pytorch_overloads(signature.name), call);
    const bool takes_tensor =
        other && other->match.cost < conversion_cost(call.values[argument], kNumber, Leniency::Operator);
    call.values[argument] = takes_tensor ? body.apply("aten::tensor", {flag}, kTensor) : convert(body, flag, kInt);
    if (signature.name == "aten::full" && std::ranges::count(call.keywords, "dtype") == 0) {
      call.values.push_back(constant(DType::Bool));
      call.keywords.emplace_back("dtype");
    }
    return true;
  };
  ops::visit_arguments(signature, ops::without_out({given.positional_count(), given.keywords}), ops::kNotPacked,
                       replace);
  return call;
}

StagedValue emit_operator(Body& body, const std::string& name, const Schemas::Overload& overload, const Call& call) {
  Type type = overload.signature.result;
  // A function of numbers gives a complex one only for a complex one.
  const bool takes_complex = std::ranges::any_of(call.values, [](const StagedValue& x) { return x.is(Kind::Complex); });
  if (type.kind == Kind::Union) type = Type(type.arguments[takes_complex ? 1 : 0]);
  StagedValue result = body.apply(name, call.values, type, call.keywords);
  result.result_names = overload.result_names;
  return result;
}

}  // namespace

StagedValue call_operator(Body& body, const std::string& name, const Call& call) {
  const Schemas& schemas = body.program.schemas;
  const std::optional<Resolved> own = resolve_among(schemas.overloads(name), call);
  if (!own || own->match.cost > 0) {
    // PyTorch may have an overload that fits better. If the table lacks that, the call fails only if it is reached.
    const std::optional<Resolved> theirs = resolve_among(schemas.pytorch_overloads(name), call);
    if (theirs && (!own || theirs->match.cost <= own->match.cost)) {
      const Schemas::Overload& overload = *theirs->match.overload;
      const Call plain = by_position(body, overload.signature, with_conversions(body, *theirs));
      return emit_operator(body, name, overload, without_bool_scalars(body, overload.signature, plain));
    }
  }
  if (own) {
    const Schemas::Overload& overload = *own->match.overload;
    return emit_operator(body, name, overload, with_input_first(overload.signature, with_conversions(body, *own)));
  }
  const auto known = schemas.overloads(name).empty() ? schemas.pytorch_overloads(name) : schemas.overloads(name);
  if (const std::optional<Call> packed = with_last_list_packed(known, call)) return call_operator(body, name, *packed);
  if (!known.empty()) reject_call(name, call, known);
  StagedValues values = call.values;
  for (StagedValue& value : values) value = as_value(body, value);
  return body.apply(name, values, kTensor, call.keywords);
}

}  // namespace rush::scripting::staged
