#include "frontend/python/fault.h"

#include <utf8.h>

#include <algorithm>

namespace rush::scripting::staged {
namespace {

/// A mark for each character. Tabs are kept, so that the marks line up under the text at any tab width.
std::string marks_under(std::string_view text, char mark) {
  std::string marks;
  for (const char32_t c : utf8::utf8to32(utf8::replace_invalid(text))) marks += c == '\t' ? '\t' : mark;
  return marks;
}

}  // namespace

void Fault::locate(std::string_view file, std::string_view text, std::string_view span) {
  located = true;
  if (span.data() >= text.data() && span.data() <= text.data() + text.size()) {
    const size_t at = span.data() - text.data();
    const std::string_view before = text.substr(0, at);
    const size_t margin = before.find_last_of("\r\n") + 1;
    const size_t first = std::min(text.find_first_not_of(" \t", margin), at);
    const size_t end = std::min(text.find_first_of("\r\n", at), text.size());
    const std::string underline = marks_under(text.substr(at, std::min(span.size(), end - at)), '^');
    add_note(fmt::format("{}:{}:{}", file, std::ranges::count(before, '\n') + 1,
                         marks_under(before.substr(margin), ' ').size() + 1));
    add_note(fmt::format("  {}", text.substr(first, end - first)));
    add_note(fmt::format("  {}{}", marks_under(before.substr(first), ' '), underline.empty() ? "^" : underline));
  }
  for (const std::string& note : std::exchange(notes, {})) add_note(note);
}

void unsupported(std::string_view what, std::string_view advice) {
  Fault fault(fmt::format("{} is unsupported in scripted code{}{}", what, advice.empty() ? "" : ". ", advice));
  fault.unsupported = true;
  throw Fault(fault);
}

}  // namespace rush::scripting::staged
