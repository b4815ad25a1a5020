#pragma once

#include <string>
#include <string_view>

#include "rushlight/core/value.h"

namespace rush::io {

/// Reads JSON into dicts, lists and scalars, keeping keys in order. Throws a FileError that names `what`.
Value parse_json(std::string_view text, std::string_view what);

/// None, finite numbers, strings in UTF-8, and sequences and string-keyed dicts of those. Throws for the rest.
std::string to_json(const Value& value);

}  // namespace rush::io
