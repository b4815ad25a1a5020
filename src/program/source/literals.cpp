#include <utf8.h>

#include <algorithm>
#include <charconv>
#include <iterator>
#include <optional>
#include <string>

#include "program/source/lexer.h"

namespace rush::scripting {
namespace {

/// The number that all of `text` spells.
template <typename T, typename... Base>
std::optional<T> parse_whole(std::string_view text, Base... base) {
  T number = {};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

int base_of(std::string_view number) {
  if (number.size() < 2 || number[0] != '0') return 10;
  const char letter = static_cast<char>(number[1] | 0x20);
  return letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
}

/// Unchecked, because a Python string may hold a lone surrogate.
void append_utf8(uint32_t code, std::string& text) { utf8::unchecked::append(code, std::back_inserter(text)); }

/// Appends what the escape at the start of `rest`, after its backslash, stands for. Returns its length.
std::optional<size_t> unescape(std::string_view rest, Dialect dialect, std::string& text) {
  constexpr std::string_view kLetters = "abfnrtv\\'\"";
  constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\'\"";
  const char first = rest[0];
  if (const size_t letter = kLetters.find(first); letter != kLetters.npos) {
    text += kMeanings[letter];
    return 1;
  }
  if (first == '\n' || first == '\r') return rest.starts_with("\r\n") ? 2 : 1;
  const std::string_view octal = rest.substr(0, std::min<size_t>(rest.find_first_not_of("01234567"), 3));
  if (!octal.empty()) {
    // PyTorch writes each byte of UTF-8 in octal, so an archive's are bytes where Python's are code points.
    const int code = *parse_whole<int>(octal, 8);
    dialect == Dialect::Archive ? text.push_back(static_cast<char>(code)) : append_utf8(code, text);
    return octal.size();
  }
  const size_t digits = first == 'x' ? 2 : first == 'u' ? 4 : first == 'U' ? 8 : 0;
  if (digits == 0) {
    text += '\\';
    return 0;
  }
  const std::optional<uint32_t> code = parse_whole<uint32_t>(rest.substr(1, digits), 16);
  if (rest.size() <= digits || !code || *code > 0x10ffff) return std::nullopt;
  append_utf8(*code, text);
  return 1 + digits;
}

}  // namespace

Value number_value(std::string_view text, bool negated) {
  const int base = base_of(text);
  // The sign is parsed with the digits, because the least int64 has no positive counterpart.
  std::string number = negated ? "-" : "";
  std::remove_copy(text.begin() + (base == 10 ? 0 : 2), text.end(), std::back_inserter(number), '_');
  if (base != 10 || number.find_first_of(".eEjJ") == number.npos) return parse_whole<int64_t>(number, base);
  if (number.back() != 'j' && number.back() != 'J') return parse_whole<double>(number);
  number.pop_back();
  const std::optional<double> imaginary = parse_whole<double>(number);
  return imaginary ? Value(std::complex(0.0, *imaginary)) : Value();
}

StringParts::StringParts(std::string_view token) {
  const std::string_view prefix = token.substr(0, token.find_first_of("'\""));
  raw = prefix.find_first_of("rR") != prefix.npos;
  formatted = prefix.find_first_of("fF") != prefix.npos;
  token.remove_prefix(prefix.size());
  const size_t quotes = token.size() >= 6 && token[1] == token[0] ? 3 : 1;
  body = token.substr(quotes, token.size() - 2 * quotes);
}

Value string_value(std::string_view body, bool raw, Dialect dialect) {
  std::string value;
  for (size_t at = 0; at < body.size(); ++at) {
    if (body[at] == '\\' && !raw && at + 1 < body.size()) {
      const std::optional<size_t> length = unescape(body.substr(at + 1), dialect, value);
      if (!length) return {};
      at += *length;
    } else if (!body.substr(at).starts_with("\r\n")) {
      value += body[at];
    }
  }
  return value;
}

}  // namespace rush::scripting
