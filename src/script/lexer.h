#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "rushlight/core/value.h"

namespace rush::scripting {

struct Token {
  /// Keywords are Names: TorchScript reserves fewer words than Python, so only their place tells them apart.
  enum class Kind : uint8_t { Name, Number, String, Symbol, Newline, Indent, Dedent, End };

  Kind kind;
  int line;
  std::string_view text;  ///< As it stands in the source.
};

/// Splits Python source into tokens, the last of which is End. `file` is for messages.
std::vector<Token> tokenize(std::string_view source, std::string_view file);

/// The int, float or imaginary number that a Number token spells, or None if it is malformed or out of range.
Value number_value(std::string_view text, bool negated);

/// The text that a String token spells, or None if an escape is malformed.
Value string_value(std::string_view text);

/// Throws a FileError for source that breaks the language's rules.
[[noreturn]] void fail_at(std::string_view file, int line, std::string_view problem);

}  // namespace rush::scripting
