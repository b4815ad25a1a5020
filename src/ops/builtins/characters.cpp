// The case, the classes and the padding of strings. As in TorchScript, only ASCII has letters, whatever the locale.

#include <algorithm>

#include "base/ascii.h"
#include "base/budget.h"
#include "ops/builtins/semantics.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using Text = const std::string&;

/// Gives each letter the case that `wants_upper(text, position)` says.
std::string recased(Text text, bool (*wants_upper)(Text, size_t)) {
  constexpr char kCaseBit = 'a' - 'A';
  std::string result = text;
  for (size_t i = 0; i < text.size(); ++i) {
    if (is_letter(text[i]) && is_upper(text[i]) != wants_upper(text, i)) result[i] ^= kCaseBit;
  }
  return result;
}

std::string lower(Text text) {
  return recased(text, [](Text, size_t) { return false; });
}
std::string upper(Text text) {
  return recased(text, [](Text, size_t) { return true; });
}
std::string title(Text text) {
  return recased(text, [](Text t, size_t i) { return i == 0 || !is_letter(t[i - 1]); });
}

template <std::string (*kRecase)(Text)>
bool has_case(Text text) {
  return std::ranges::any_of(text, is_letter) && kRecase(text) == text;
}

template <bool (*kTest)(char)>
bool consists_of(Text text) {
  return !text.empty() && std::ranges::all_of(text, kTest);
}

bool is_identifier(Text text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_word_character);
}

enum class Align : uint8_t { Left, Centre, Right };

template <Align kAlign>
std::string padded(Text text, int64_t width, Text fill) {
  check(fill.size() == 1, "the fill must be one character, but has {}", fill.size());
  const int64_t spare = std::max(check_allocatable(width), std::ssize(text)) - text.size();
  const int64_t before = kAlign == Align::Left ? 0 : kAlign == Align::Right ? spare : spare / 2 + (spare & width & 1);
  return std::string(before, fill[0]) + text + std::string(spare - before, fill[0]);
}

std::string expand_tabs(Text text, int64_t tab_size) {
  std::string result;
  int64_t column = 0;
  for (const char c : text) {
    const int64_t width = c != '\t' ? 1 : tab_size > 0 ? check_allocatable(tab_size) - column % tab_size : 0;
    result.resize(check_allocatable(result.size() + width), c == '\t' ? ' ' : c);
    column = c == '\n' || c == '\r' ? 0 : column + width;
  }
  return result;
}

}  // namespace

void define_characters(Definitions& ops) {
  ops.composite("aten::lower(str self) -> str", lower);
  ops.composite("aten::upper(str self) -> str", upper);
  ops.composite("aten::title(str self) -> str", title);
  ops.composite("aten::capitalize(str self) -> str",
                [](Text text) { return recased(text, [](Text, size_t i) { return i == 0; }); });
  ops.composite("aten::swapcase(str self) -> str",
                [](Text text) { return recased(text, [](Text t, size_t i) { return is_lower(t[i]); }); });

  ops.composite("aten::islower(str self) -> bool", has_case<lower>);
  ops.composite("aten::isupper(str self) -> bool", has_case<upper>);
  ops.composite("aten::istitle(str self) -> bool", has_case<title>);
  ops.composite("aten::isalpha(str self) -> bool", consists_of<is_letter>);
  ops.composite("aten::isalnum(str self) -> bool", consists_of<is_alphanumeric>);
  ops.composite("aten::isspace(str self) -> bool", consists_of<is_space>);
  ops.composite("aten::isdigit(str self) -> bool", consists_of<is_digit>);
  ops.alias("aten::isdecimal", "aten::isdigit");
  ops.alias("aten::isnumeric", "aten::isdigit");
  ops.composite("aten::isprintable(str self) -> bool",
                [](Text text) { return std::ranges::all_of(text, is_printable); });
  ops.composite("aten::isidentifier(str self) -> bool", is_identifier);

  ops.composite("aten::ljust(str self, int width, str fillchar=' ') -> str", padded<Align::Left>);
  ops.composite("aten::center(str self, int width, str fillchar=' ') -> str", padded<Align::Centre>);
  ops.composite("aten::rjust(str self, int width, str fillchar=' ') -> str", padded<Align::Right>);
  ops.composite("aten::zfill(str self, int width) -> str",
                [](Text text, int64_t width) { return padded<Align::Right>(text, width, "0"); });
  ops.composite("aten::expandtabs(str self, int tabsize=8) -> str", expand_tabs);
}

}  // namespace rush::ops
