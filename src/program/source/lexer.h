#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "rushlight/base/error.h"
#include "rushlight/core/value.h"

namespace rush::scripting {

struct Token {
  /// Keywords are Names: TorchScript reserves fewer words than Python, so only their place tells them apart.
  enum class Kind : uint8_t { Name, Number, String, Symbol, Newline, Indent, Dedent, End };

  Kind kind;
  int line;
  std::string_view text;  ///< As it stands in the source.

  /// Inlined, the comparison with a literal is a few instructions, and a parser makes many for each token.
  template <size_t kSize>
  [[gnu::always_inline]] bool is(const char (&literal)[kSize]) const {
    return text.size() == kSize - 1 && std::memcmp(text.data(), literal, kSize - 1) == 0;
  }
  bool is(std::string_view other) const { return text == other; }
  bool is(Kind other) const { return kind == other; }
};

/// Archives reserve fewer words than Python does, and their octal escapes are bytes.
enum class Dialect : uint8_t { Archive, Python };

/// Text to be split into tokens.
struct Passage {
  enum class Extent : uint8_t {
    File,
    Definition,  ///< It ends with the `def` or the `class` at its start, which may be indented.
    Expression,  ///< As if it stood in brackets.
  };

  std::string_view text;
  std::string_view file;  ///< For messages.
  Dialect dialect = Dialect::Archive;
  Extent extent = Extent::File;
  int first_line = 1;
  bool is_within_limits = false;  ///< It has been read before, under limits that may have been wider than today's.
};

/// By line, each from its `#` on.
using Comments = std::map<int, std::string_view>;

/// The last token is End.
std::vector<Token> tokenize(const Passage& passage, Comments& comments);

/// A String token, taken apart.
struct StringParts {
  explicit StringParts(std::string_view token);

  bool raw;
  bool formatted;
  std::string_view body;  ///< What stands between the quotes.
};

/// The int, float or imaginary number that a Number token spells, or None if it is malformed or out of range.
Value number_value(std::string_view text, bool negated);

/// The text that the body of a string spells, or None if an escape is malformed.
Value string_value(std::string_view body, bool raw, Dialect dialect);

/// Source that breaks the language's rules.
class SyntaxError : public FileError {
 public:
  SyntaxError(std::string_view file, int line, std::string_view problem, std::string_view span = {});

  std::string problem;
  std::string_view span;  ///< Points into the source.
};

}  // namespace rush::scripting
