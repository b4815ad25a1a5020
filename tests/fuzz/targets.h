#pragma once

#include <string_view>

namespace rush::fuzz {

/// Hands `input` to the reader of that name. All that may come back is a result or a rush::Error, which is dropped.
void feed(std::string_view target, std::string_view input);

}  // namespace rush::fuzz
