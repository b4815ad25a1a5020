#include "rushlight/core/signature.h"

#include "base/check.h"
#include "core/format.h"

namespace rush {

std::string to_string(const Signature& signature) {
  std::vector<std::string> parts;
  bool starred = false;
  for (const Parameter& parameter : signature.parameters) {
    if (parameter.keyword_only && !std::exchange(starred, true)) parts.emplace_back("*");
    parts.push_back(parameter.name + ": " + to_string(parameter.type));
    if (parameter.default_value) parts.back() += " = " + repr(*parameter.default_value);
  }
  if (signature.variadic) parts.emplace_back("...");
  return fmt::format("{}({}) -> {}", signature.name, join(parts), to_string(signature.result));
}

void Arguments::add(Value value) {
  if (!keywords_.empty()) fail("a positional argument follows the keyword argument '{}'", keywords_.back());
  values_.push_back(std::move(value));
}

void Arguments::add(Keyword keyword) {
  keywords_.push_back(std::move(keyword.name));
  values_.push_back(std::move(keyword.value));
}

}  // namespace rush
