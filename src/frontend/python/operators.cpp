// Calls of operators.

#include <algorithm>

#include "frontend/python/rules.h"

namespace rush::scripting::staged {
namespace {

/// How an overload would take the arguments of a call.
struct Match {
  const Schemas::Overload* overload;
  std::vector<Type> types;  ///< For each argument.
  size_t packed_from;       ///< The positional ones from here on make one list, as in `x.view(2, 3)`.
  int cost = 0;
};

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

std::optional<Match> try_overload(const Schemas::Overload& overload, const Call& call, bool packs) {
  const std::vector<Parameter>& parameters = overload.signature.parameters;
  const size_t slots = std::ranges::count(parameters, false, &Parameter::keyword_only);
  const size_t positional = call.positional_count();
  Match match{&overload, {}, packs ? slots - 1 : positional, packs ? 3 : 0};
  if (packs && (slots == 0 || slots > positional || without_none(parameters[slots - 1].type).kind != Kind::List))
    return std::nullopt;
  if (!packs && positional > slots && !overload.signature.variadic) return std::nullopt;
  if (!call.spread.empty() && call.spread[0] < match.packed_from) return std::nullopt;

  std::vector<bool> is_given(parameters.size());
  for (size_t i = 0; i < call.values.size(); ++i) {
    const size_t at = i < positional ? std::min(i, match.packed_from)
                                     : std::ranges::find(parameters, call.keywords[i - positional], &Parameter::name) -
                                           parameters.begin();
    const bool is_packed = i < positional && i >= match.packed_from;
    Type type = kAny;
    if (at < (i < positional ? slots : parameters.size())) {
      if (is_given[at] && !is_packed) return std::nullopt;
      is_given[at] = true;
      type = is_packed ? without_none(parameters[at].type) : wanted_type(parameters[at], call.values[i]);
      if (is_packed && std::ranges::count(call.spread, i) == 0) type = Type(type.arguments[0]);
    } else if (i >= positional && call.keywords[i - positional] != "out") {
      return std::nullopt;
    }
    const std::optional<int> cost = conversion_cost(call.values[i], type, Leniency::Operator);
    if (!cost) return std::nullopt;
    match.cost += *cost;
    match.types.push_back(std::move(type));
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!is_given[i] && !parameters[i].default_value) return std::nullopt;
  }
  return match;
}

/// Python's functions take some keywords that their schemas spell otherwise, or that do nothing here.
void normalise_keywords(Call& call, std::span<const Schemas::Overload> overloads) {
  const auto is_known = [&](const std::string& keyword) {
    return std::ranges::any_of(overloads, [&](const auto& each) {
      return std::ranges::count(each.signature.parameters, keyword, &Parameter::name) > 0;
    });
  };
  for (size_t i = call.keywords.size(); i-- > 0;) {
    std::string& keyword = call.keywords[i];
    const auto value = call.values.begin() + call.positional_count() + i;
    if (is_known(keyword)) continue;
    if ((keyword == "out" && value->is(Kind::None)) || (keyword == "requires_grad" && value->is_known(false))) {
      call.values.erase(value);
      call.keywords.erase(call.keywords.begin() + i);
    } else {
      keyword = keyword == "input" ? "self" : keyword == "axis" ? "dim" : keyword == "keepdims" ? "keepdim" : keyword;
    }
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
  normalise_keywords(call, overloads);
  std::optional<Match> best;
  for (const Schemas::Overload& overload : overloads) {
    for (const bool packs : {false, true}) {
      std::optional<Match> match = try_overload(overload, call, packs);
      if (match && (!best || match->cost < best->cost)) best = std::move(match);
    }
  }
  if (!best) reject_call(name, call, overloads);

  StagedValues values(call.values.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = convert(body, call.values[i], best->types[i]);
  const auto first = values.begin() + best->packed_from;
  const auto last = values.begin() + call.positional_count();
  if (first != last) {
    for (size_t& position : call.spread) position -= best->packed_from;
    *first = call.spread.empty() ? make_list(body, {first, last}, best->types[best->packed_from])
                                 : concatenate(body, {first, last}, call.spread);
    values.erase(first + 1, last);
  }
  Type type = best->overload->signature.result;
  if (type.kind == Kind::Union) type = Type(type.arguments[0]);  // A float, where it could be complex.
  StagedValue result = body.apply(name, values, type, call.keywords);
  result.result_names = best->overload->result_names;
  return result;
}

}  // namespace rush::scripting::staged
