#pragma once

#include <span>
#include <string>
#include <vector>

#include "rushlight/core/signature.h"

namespace rush {

/// A borrowed list of arguments. The last `keywords.size()` values are passed by name.
struct CallArguments {
  std::span<const Value> values;
  std::span<const std::string> keywords;

  CallArguments(std::span<const Value> values, std::span<const std::string> keywords = {})
      : values(values), keywords(keywords) {}
  CallArguments(const Arguments& arguments) : CallArguments(arguments.values(), arguments.keywords()) {}

  size_t positional_count() const { return values.size() - keywords.size(); }
};

using Placed = RecycledVector<const Value*>;

/// Finds the argument or the default for each parameter, followed by any variadic arguments. Types aren't checked.
/// Returns false if the arguments don't fit, and then says why if `why` isn't null.
bool place_arguments(const Signature& signature, CallArguments arguments, Placed& placed, std::string* why = nullptr);

/// The same, but it throws an error that shows the signature.
Values bind_arguments(const Signature& signature, CallArguments arguments);

}  // namespace rush
