#include "cli/terminal.h"

#include <utf8.h>

namespace rush::cli {

std::string printable(std::string_view text, bool keeps_lines) {
  std::string shown;
  const auto escape = [&](unsigned char code) { shown += fmt::format("\\x{:02x}", code); };
  while (!text.empty()) {
    const std::string_view valid = text.substr(0, utf8::find_invalid(text));
    for (const auto* next = valid.begin(); next != valid.end();) {
      const char32_t c = utf8::unchecked::next(next);
      const bool is_control = c < ' ' || (c >= 0x7f && c < 0xa0);
      is_control && !(keeps_lines && (c == '\n' || c == '\t')) ? escape(c) : utf8::append(c, shown);
    }
    text.remove_prefix(valid.size());
    if (text.empty()) break;
    escape(text.front());
    text.remove_prefix(1);
  }
  return shown;
}

}  // namespace rush::cli
