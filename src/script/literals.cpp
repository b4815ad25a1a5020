#include <algorithm>
#include <charconv>
#include <optional>
#include <string>

#include "script/lexer.h"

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

void append_utf8(uint32_t code, std::string& text) {
  const int continuations = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr uint32_t kLeads[] = {0, 0xc0, 0xe0, 0xf0};
  text += static_cast<char>(kLeads[continuations] | code >> 6 * continuations);
  for (int i = continuations - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
}

/// Appends what the escape at the start of `rest`, after its backslash, stands for. Returns its length.
std::optional<size_t> unescape(std::string_view rest, std::string& text) {
  constexpr std::string_view kLetters = "abfnrtv\\'\"";
  constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\'\"";
  const char first = rest[0];
  if (const size_t letter = kLetters.find(first); letter != kLetters.npos) {
    text += kMeanings[letter];
    return 1;
  }
  if (first == '\n' || first == '\r') return rest.starts_with("\r\n") ? 2 : 1;
  // PyTorch writes each byte of UTF-8 in octal, so these are bytes where Python's would be code points.
  const std::string_view octal = rest.substr(0, std::min<size_t>(rest.find_first_not_of("01234567"), 3));
  if (!octal.empty()) {
    text += static_cast<char>(*parse_whole<int>(octal, 8));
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
  // The sign is parsed with the digits, because the least int64 has no positive twin.
  std::string number = negated ? "-" : "";
  std::remove_copy(text.begin() + (base == 10 ? 0 : 2), text.end(), std::back_inserter(number), '_');
  if (base != 10 || number.find_first_of(".eEjJ") == number.npos) return parse_whole<int64_t>(number, base);
  if (number.back() != 'j' && number.back() != 'J') return parse_whole<double>(number);
  number.pop_back();
  const std::optional<double> imaginary = parse_whole<double>(number);
  return imaginary ? Value(std::complex(0.0, *imaginary)) : Value();
}

Value string_value(std::string_view text) {
  const bool raw = text[0] == 'r' || text[0] == 'R';
  if (raw) text.remove_prefix(1);
  const size_t quotes = text.size() >= 6 && text[1] == text[0] ? 3 : 1;
  text = text.substr(quotes, text.size() - 2 * quotes);

  std::string value;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\' && !raw) {
      const std::optional<size_t> length = unescape(text.substr(at + 1), value);
      if (!length) return {};
      at += *length;
    } else if (!text.substr(at).starts_with("\r\n")) {
      value += text[at];
    }
  }
  return value;
}

}  // namespace rush::scripting
