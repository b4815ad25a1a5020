#include "core/binding.h"

#include <algorithm>

#include "base/check.h"
#include "core/placement.h"

namespace rush {

std::string explain_misfit(const Signature& signature, CallShape call) {
  const std::vector<Parameter>& parameters = signature.parameters;
  const size_t taken = std::ranges::count(parameters, false, &Parameter::keyword_only);
  if (call.positional > taken && !signature.variadic) {
    return fmt::format("it takes at most {} positional argument{}, but got {}", taken, taken == 1 ? "" : "s",
                       call.positional);
  }
  for (const std::string& name : call.keywords) {
    const size_t position = std::ranges::find(parameters, name, &Parameter::name) - parameters.begin();
    if (position == parameters.size()) return fmt::format("it has no parameter '{}'", name);
    if (position < call.positional || std::ranges::count(call.keywords, name) > 1)
      return fmt::format("it got the argument '{}' twice", name);
  }
  size_t filled = 0;
  place(signature, call, [&](const Parameter&, size_t) { return ++filled > 0; });
  return fmt::format("the argument '{}' is missing", parameters.at(filled).name);
}

bool place_arguments(const Signature& signature, CallArguments arguments, Placed& placed, std::string* why) {
  const CallShape call{arguments.positional_count(), arguments.keywords};
  placed.clear();
  placed.reserve(std::max(signature.parameters.size(), call.positional));
  const bool fits = place(signature, call, [&](const Parameter& parameter, size_t argument) {
    placed.push_back(argument == kLeftOut ? &*parameter.default_value : &arguments.values[argument]);
    return true;
  });
  if (!fits && why != nullptr) *why = explain_misfit(signature, call);
  while (fits && placed.size() < call.positional) placed.push_back(&arguments.values[placed.size()]);
  return fits;
}

Values bind_arguments(const Signature& signature, CallArguments arguments) {
  Placed placed;
  std::string why;
  if (!place_arguments(signature, arguments, placed, &why)) {
    fail("{}: {}\n  its signature is {}", signature.name, why, to_string(signature));
  }
  Values bound;
  bound.reserve(placed.size());
  for (const Value* value : placed) bound.push_back(*value);
  return bound;
}

}  // namespace rush
