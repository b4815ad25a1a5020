// Searching, cutting and joining strings. TorchScript's are arrays of bytes.

#include <algorithm>
#include <cstring>

#include "base/budget.h"
#include "ops/builtins/semantics.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using Text = const std::string&;
using Texts = std::vector<std::string>;
using Bound = std::optional<int64_t>;

constexpr size_t kNowhere = std::string::npos;
constexpr std::string_view kSpaces = " \t\n\v\f\r";

std::string reversed(std::string_view text) { return {text.rbegin(), text.rend()}; }

/// Where `wanted` first occurs from `start` on. This takes linear time, where `std::string::find` may take quadratic.
size_t locate(std::string_view text, std::string_view wanted, size_t start = 0) {
  if (start > text.size()) return kNowhere;
  const void* found = memmem(text.data() + start, text.size() - start, wanted.data(), wanted.size());
  return found == nullptr ? kNowhere : static_cast<const char*>(found) - text.data();
}

size_t locate_last(std::string_view text, std::string_view wanted) {
  const size_t from_end = locate(reversed(text), reversed(wanted));
  return from_end == kNowhere ? kNowhere : text.size() - wanted.size() - from_end;
}

/// The part of `text` that a search looks at. Unlike in Python, an `end` of -1 takes in the last character.
std::string_view window(std::string_view text, int64_t start, int64_t end) {
  const int64_t size = text.size();
  start = std::clamp<int64_t>(start < 0 ? start + size : start, 0, size);
  end = std::clamp<int64_t>(end < 0 ? end + size + 1 : end, start, size);
  return text.substr(start, end - start);
}

template <bool kLast>
int64_t find(Text text, Text wanted, int64_t start, int64_t end) {
  const std::string_view part = window(text, start, end);
  const size_t at = kLast ? locate_last(part, wanted) : locate(part, wanted);
  return at == kNowhere ? -1 : part.data() - text.data() + static_cast<int64_t>(at);
}

template <bool kLast>
int64_t index_of(Text text, Text wanted, int64_t start, int64_t end) {
  const int64_t at = find<kLast>(text, wanted, start, end);
  if (at < 0) fail("{} isn't in the string", repr(wanted));
  return at;
}

int64_t count(Text text, Text wanted, int64_t start, int64_t end) {
  const std::string_view part = window(text, start, end);
  int64_t found = 0;
  for (size_t at = 0; (at = locate(part, wanted, at)) != kNowhere; at += std::max<size_t>(wanted.size(), 1)) ++found;
  return found;
}

/// Cuts at most `most` times, or everywhere if that is negative.
Texts split_at(std::string_view text, std::string_view separator, int64_t most) {
  check(!separator.empty(), "the separator is empty");
  Texts parts;
  for (size_t at = 0; std::ssize(parts) != most && (at = locate(text, separator)) != kNowhere;) {
    parts.emplace_back(text.substr(0, at));
    text.remove_prefix(at + separator.size());
  }
  parts.emplace_back(text);
  return parts;
}

Texts split_words(std::string_view text, int64_t most) {
  Texts words;
  for (size_t start = 0; (start = text.find_first_not_of(kSpaces, start)) != kNowhere; start += words.back().size()) {
    const size_t end = std::ssize(words) == most ? kNowhere : text.find_first_of(kSpaces, start);
    words.emplace_back(text.substr(start, end - start));
  }
  return words;
}

Texts split_from_end(Text text, Text separator, int64_t most) {
  Texts parts = split_at(reversed(text), reversed(separator), most);
  std::ranges::reverse(parts);
  for (std::string& part : parts) part = reversed(part);
  return parts;
}

/// Unlike Python, TorchScript takes "\r\n" for two line breaks.
Texts split_lines(Text text, bool keep_ends) {
  Texts lines;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of("\n\r\v\f\x1c\x1d\x1e", start), text.size());
    lines.push_back(text.substr(start, end - start + (keep_ends ? 1 : 0)));
  }
  return lines;
}

template <bool kLast>
Tuple partition(Text text, Text separator) {
  const size_t at = kLast ? locate_last(text, separator) : locate(text, separator);
  if (at == kNowhere) return kLast ? Tuple{"", "", text} : Tuple{text, "", ""};
  return {text.substr(0, at), separator, text.substr(at + separator.size())};
}

template <bool kLeft, bool kRight>
std::string strip(Text text, const std::optional<std::string>& characters) {
  std::string unwanted;
  for (const char c : characters ? *characters : kSpaces) {
    if (unwanted.find(c) == kNowhere) unwanted += c;
  }
  const size_t start = kLeft ? std::min(text.find_first_not_of(unwanted), text.size()) : 0;
  const size_t end = kRight ? text.find_last_not_of(unwanted) + 1 : text.size();
  return text.substr(start, std::max(start, end) - start);
}

std::string joined(Text separator, const Texts& parts) {
  int64_t length = 0;
  for (Text part : parts) length = check_allocatable(length + part.size() + separator.size());
  return join(parts, [](std::string_view part) { return part; }, separator);
}

}  // namespace

void define_strings(Definitions& ops) {
  ops.composite("aten::eq(str a, str b) -> bool", [](Text a, Text b) { return a == b; });
  ops.composite("aten::ne(str a, str b) -> bool", [](Text a, Text b) { return a != b; });
  ops.composite("aten::__contains__(str self, str substr) -> bool",
                [](Text a, Text b) { return locate(a, b) != kNowhere; });
  ops.composite("aten::add(str a, str b) -> str", [](Text a, Text b) { return joined("", {a, b}); });
  ops.composite("aten::join(str self, str[] values) -> str", joined);
  ops.composite(
      "aten::slice(str string, int? start=None, int? end=None, int step=1) -> str",
      [](Text text, Bound start, Bound end, int64_t step) { return Slice(text.size(), start, end, step).of(text); });
  ops.composite("aten::list(str t) -> str[]", [](Text text) {
    Texts characters;
    for (const char c : text) characters.emplace_back(1, c);
    return characters;
  });

  const auto search = [&](std::string_view name, std::string_view result, auto function) {
    ops.composite(fmt::format("aten::{}(str self, str substr, int start=0, int end=-1) -> {}", name, result), function);
  };
  search("find", "int", find<false>);
  search("rfind", "int", find<true>);
  search("index", "int", index_of<false>);
  search("rindex", "int", index_of<true>);
  search("count", "int", count);
  search("startswith", "bool", [](Text text, Text prefix, int64_t start, int64_t end) {
    return window(text, start, end).starts_with(prefix);
  });
  search("endswith", "bool",
         [](Text text, Text suffix, int64_t start, int64_t end) { return window(text, start, end).ends_with(suffix); });

  ops.composite("aten::split(str self, str? separator=None, int max=-1) -> str[]",
                [](Text text, const std::optional<std::string>& separator, int64_t most) {
                  return separator ? split_at(text, *separator, most) : split_words(text, most);
                });
  ops.composite("aten::rsplit(str self, str separator=' ', int max=-1) -> str[]", split_from_end);
  ops.composite("aten::splitlines(str self, bool keepends=False) -> str[]", split_lines);
  ops.composite("aten::partition(str self, str separator) -> (str, str, str)", partition<false>);
  ops.composite("aten::rpartition(str self, str separator) -> (str, str, str)", partition<true>);
  ops.composite("aten::replace(str self, str old, str new, int max=-1) -> str",
                [](Text text, Text old, Text replacement, int64_t most) {
                  return joined(replacement, split_at(text, old, most));
                });
  ops.composite("aten::strip(str self, str? chars=None) -> str", strip<true, true>);
  ops.composite("aten::lstrip(str self, str? chars=None) -> str", strip<true, false>);
  ops.composite("aten::rstrip(str self, str? chars=None) -> str", strip<false, true>);
}

}  // namespace rush::ops
