#pragma once

#include <optional>
#include <string_view>

#include "rushlight/core/value.h"

namespace rush::cli {

/// The lists, dicts and scalars that the text spells, or nothing if it isn't JSON.
std::optional<Value> from_json(std::string_view text);

/// Prints a value on one line. A tensor is `{"dtype", "shape", "values"}`, a named tuple is an object, a complex number
/// is a pair, and the floats that JSON lacks are the strings "NaN", "Infinity" and "-Infinity".
void print_json(const Value& value);

}  // namespace rush::cli
