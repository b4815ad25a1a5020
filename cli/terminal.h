#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <string>
#include <string_view>

namespace rush::cli {

/// The text with its control characters, and any bytes that aren't UTF-8, escaped, so that a name from a file can't
/// give commands to a terminal.
std::string printable(std::string_view text, bool keeps_lines = false);

/// `fmt::print`, for text that may hold such names.
template <typename... Args>
void say(std::FILE* stream, fmt::format_string<const Args&...> text, const Args&... args) {
  fmt::print(stream, "{}", printable(fmt::format(text, args...), /*keeps_lines=*/true));
}

}  // namespace rush::cli
