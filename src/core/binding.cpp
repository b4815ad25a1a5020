#include "core/binding.h"

#include <algorithm>

#include "base/check.h"

namespace rush {

bool place_arguments(const Signature& signature, CallArguments arguments, Placed& placed, std::string* why) {
  const auto refuse = [&]<typename... Args>(fmt::string_view message, const Args&... args) {
    if (why != nullptr) *why = fmt::vformat(message, fmt::make_format_args(args...));
    return false;
  };
  const std::vector<Parameter>& parameters = signature.parameters;
  const size_t given = arguments.positional_count();
  const size_t taken = std::count_if(parameters.begin(), parameters.end(), [](auto& p) { return !p.keyword_only; });
  if (given > taken && !signature.variadic) {
    return refuse("it takes at most {} positional argument{}, but got {}", taken, taken == 1 ? "" : "s", given);
  }

  placed.assign(std::max(parameters.size(), given), nullptr);
  for (size_t i = 0; i < given; ++i) placed[i] = &arguments.values[i];
  for (size_t k = 0; k < arguments.keywords.size(); ++k) {
    const std::string& name = arguments.keywords[k];
    const auto parameter = std::find_if(parameters.begin(), parameters.end(), [&](auto& p) { return p.name == name; });
    if (parameter == parameters.end()) return refuse("it has no parameter '{}'", name);
    const Value*& place = placed[parameter - parameters.begin()];
    if (place != nullptr) return refuse("it got the argument '{}' twice", name);
    place = &arguments.values[given + k];
  }
  for (size_t i = given; i < parameters.size(); ++i) {
    if (placed[i] != nullptr) continue;
    if (!parameters[i].default_value) return refuse("the argument '{}' is missing", parameters[i].name);
    placed[i] = &*parameters[i].default_value;
  }
  return true;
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
