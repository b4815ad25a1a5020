#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "rushlight/core/value.h"

// How names and scalars are written in an archive's source.

namespace rush::scripting {

/// Whether source may use it as a name.
bool is_identifier(std::string_view name);
/// The nearest name that it may use.
std::string as_identifier(std::string_view name);

std::string string_literal(std::string_view text);
/// `object.name`, whatever the name.
std::string spell_attribute(std::string_view object, std::string_view name);

/// "a/b.py" for "a.b.C".
std::string file_defining(std::string_view name);

/// None, a bool, an int, a float, a string or a device. Nothing for any other value.
std::optional<std::string> scalar_literal(const Value& value);

}  // namespace rush::scripting
