#pragma once

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "core/conversions.h"
#include "core/placement.h"
#include "ops/dispatch/operator.h"

// Overload resolution. The operator table applies it to values, the Python package to the values of a Python call, and
// the Python compiler to static types. An overload is anything with a `signature`.

namespace rush::ops {

/// Whose conventions a call follows.
enum class Caller : uint8_t {
  Graph,   ///< The arguments are as the schema has them.
  Python,  ///< A list may be spread over the last positional arguments, as in `x.view(2, 3)`, and `out=` may follow.
};

inline constexpr size_t kNotPacked = SIZE_MAX;

/// How an overload takes the arguments of a call.
template <typename Overload>
struct Match {
  const Overload* overload = nullptr;  ///< Null if none does.
  size_t packed_from = kNotPacked;     ///< The positional arguments from here on make one list.
  int cost = 0;
};

/// The position of the list that Python code may spread, or kNotPacked. It must be the only positional parameter, apart
/// from a tensor or an equation before it.
size_t spreadable_list(const Signature& signature);

/// Reads a schema as Python code sees it.
Operator parse_python_schema(std::string_view schema);

/// The call without a last `out=`, which no schema lists: the table derives that form.
inline CallShape without_out(CallShape call) {
  if (!call.keywords.empty() && call.keywords.back() == "out")
    call.keywords = call.keywords.first(call.keywords.size() - 1);
  return call;
}

/// Calls `visit(argument, parameter, is_packed)` with the number of each argument that has a parameter. Returns false
/// as soon as `visit` does, or if the arguments don't fit.
template <typename Visit>
bool visit_arguments(const Signature& signature, CallShape call, size_t packed_from, const Visit& visit) {
  const size_t surplus = packed_from == kNotPacked ? 0 : call.positional - packed_from - 1;
  return place(signature, {call.positional - surplus, call.keywords}, [&](const Parameter& parameter, size_t argument) {
    if (argument == kLeftOut) return true;
    if (argument != packed_from) return visit(argument < packed_from ? argument : argument + surplus, parameter, false);
    for (; argument < call.positional; ++argument) {
      if (!visit(argument, parameter, true)) return false;
    }
    return true;
  });
}

/// The first of the overloads whose conversions cost the least. `cost_of(argument, parameter, is_packed)` is 0 for an
/// argument that fits as it is, and nothing for one that can't be converted.
template <Caller kCaller, typename Overloads, typename Cost>
auto choose_overload(const Overloads& overloads, CallShape call, const Cost& cost_of) {
  constexpr int kPackingCost = 3;
  if constexpr (kCaller == Caller::Python) call = without_out(call);
  Match<std::ranges::range_value_t<Overloads>> best;
  for (const auto& overload : overloads) {
    const auto consider = [&](size_t packed_from, int total) {
      const auto add_cost = [&](size_t argument, const Parameter& parameter, bool is_packed) {
        const std::optional<int> cost = cost_of(argument, parameter, is_packed);
        total += cost.value_or(0);
        return cost.has_value();
      };
      if (visit_arguments(overload.signature, call, packed_from, add_cost) &&
          (best.overload == nullptr || total < best.cost))
        best = {&overload, packed_from, total};
    };
    consider(kNotPacked, 0);
    if (best.overload != nullptr && best.cost == 0) break;
    if constexpr (kCaller == Caller::Python) {
      if (const size_t list = spreadable_list(overload.signature); list < call.positional) consider(list, kPackingCost);
    }
  }
  return best;
}

/// Whether any of the overloads has a parameter of that name.
template <typename Overloads>
bool declares(const Overloads& overloads, std::string_view name) {
  return std::ranges::any_of(overloads, [&](const auto& overload) {
    return std::ranges::count(overload.signature.parameters, name, &Parameter::name) > 0;
  });
}

/// Gives the keywords of a Python call the schemas' spelling, and moves `out` to the end. `values` are the arguments
/// that the keywords name.
template <typename Overloads, typename Argument>
void respell_keywords(const Overloads& overloads, std::vector<std::string>& keywords, std::span<Argument> values) {
  constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
      {"input", "self"}, {"axis", "dim"}, {"keepdims", "keepdim"}};
  for (const auto& [synonym, name] : kSynonyms) {
    const auto keyword = std::ranges::find(keywords, synonym);
    if (keyword != keywords.end() && !declares(overloads, synonym)) *keyword = name;
  }
  if (const size_t out = std::ranges::find(keywords, "out") - keywords.begin(); out + 1 < keywords.size()) {
    std::swap(keywords[out], keywords.back());
    std::swap(values[out], values.back());
  }
}

/// The cost of converting a value that isn't of the type. A number may stand for a list if `list_size` isn't 0.
std::optional<int> cost_to_convert(const Value& value, const Type& type, int list_size, Leniency leniency);

/// The same for any value.
inline std::optional<int> cost_to_pass(const Value& value, const Type& type, int list_size, Leniency leniency) {
  const bool is_tensor = type.kind == Type::Kind::Tensor && value.is_tensor();
  return is_tensor || is_instance(value, type) ? 0 : cost_to_convert(value, type, list_size, leniency);
}

/// The value as one of the type, which `Leniency::Dispatch` must allow.
Value convert_argument(const Value& value, const Type& type, int list_size);

}  // namespace rush::ops
