#include "cli/terminal.h"

namespace rush::cli {

std::string printable(std::string_view text, bool keeps_lines) {
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    // In UTF-8, the second set of control characters is C2 80 to C2 9F.
    if (byte == 0xc2 && i + 1 < text.size() && (text[i + 1] & 0xe0) == 0x80) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[++i]));
    } else if ((byte < ' ' || byte == 0x7f) && !(keeps_lines && (byte == '\n' || byte == '\t'))) {
      shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += text[i];
    }
  }
  return shown;
}

}  // namespace rush::cli
