#pragma once

#include <string_view>

#include "rushlight/base/standard.h"

namespace rush {

/// The library's version, such as "0.1.0".
std::string_view version();

}  // namespace rush
