#include "program/source/spelling.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/ascii.h"

namespace rush::scripting {
namespace {

constexpr std::string_view kReservedWords[] = {"Ellipsis", "False", "None",   "NoneType", "True",   "and",   "as",
                                               "assert",   "break", "class",  "continue", "def",    "del",   "elif",
                                               "else",     "for",   "global", "if",       "import", "in",    "is",
                                               "not",      "or",    "pass",   "raise",    "return", "while", "with"};

std::string float_literal(double number) {
  if (std::isnan(number)) return "nan";
  const std::string digits = fmt::format("{}", number);
  return digits.find_first_of(".en") == digits.npos ? digits + "." : digits;
}

}  // namespace

bool is_identifier(std::string_view name) {
  return !name.empty() && !is_digit(name[0]) && std::ranges::all_of(name, is_word_character) &&
         std::ranges::count(kReservedWords, name) == 0;
}

std::string as_identifier(std::string_view name) {
  std::string word(name);
  std::ranges::replace_if(word, [](char c) { return !is_word_character(c); }, '_');
  return is_identifier(word) ? word : "_" + word;
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char c : text) {
    if (c == '"' || c == '\\') literal += '\\';
    // Octal is the one escape for a byte that PyTorch reads.
    literal += is_printable(static_cast<char>(c)) ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  return literal + '"';
}

std::string spell_attribute(std::string_view object, std::string_view name) {
  return is_identifier(name) ? fmt::format("{}.{}", object, name)
                             : fmt::format("getattr({}, {})", object, string_literal(name));
}

std::string file_defining(std::string_view name) {
  std::string path(name.substr(0, name.rfind('.')));
  std::ranges::replace(path, '.', '/');
  return path + ".py";
}

std::optional<std::string> scalar_literal(const Value& value) {
  if (value.is_none() || value.is_bool() || value.is_int()) return repr(value);
  if (value.is_float()) return float_literal(value.to_float());
  if (value.is_string()) return string_literal(value.string());
  if (value.is_device()) return fmt::format("torch.device({})", string_literal(value.device().name));
  return std::nullopt;
}

}  // namespace rush::scripting
