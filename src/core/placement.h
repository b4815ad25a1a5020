#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>

#include "rushlight/core/signature.h"

// Which argument of a call goes to which parameter. The rule needs neither types nor values, so calls that run and
// calls that are being compiled share it.

namespace rush {

/// How a call passes its arguments: some by position, and then some by name.
struct CallShape {
  size_t positional = 0;
  std::span<const std::string> keywords;
};

/// Stands for the number of an argument where the parameter gets its default.
inline constexpr size_t kLeftOut = SIZE_MAX;

/// Calls `take(parameter, argument)` for each parameter in order, with the number of its argument in the call. Returns
/// false as soon as `take` does, or if the arguments don't fit.
template <typename Take>
bool place(const Signature& signature, CallShape call, const Take& take) {
  const std::span<const Parameter> parameters = signature.parameters;
  if (call.positional > 0 && !signature.variadic &&
      (call.positional > parameters.size() || parameters[call.positional - 1].keyword_only))
    return false;
  size_t position = 0;
  size_t named = 0;
  for (const Parameter& parameter : parameters) {
    size_t argument = position++;
    if (argument >= call.positional) {
      const size_t keyword = std::ranges::find(call.keywords, parameter.name) - call.keywords.begin();
      const bool is_named = keyword < call.keywords.size();
      if (!is_named && !parameter.default_value) return false;
      named += is_named ? 1 : 0;
      argument = is_named ? call.positional + keyword : kLeftOut;
    }
    if (!take(parameter, argument)) return false;
  }
  return named == call.keywords.size();
}

/// Why `place` finds that the arguments don't fit, such as "it has no parameter 'bias'".
std::string explain_misfit(const Signature& signature, CallShape call);

}  // namespace rush
