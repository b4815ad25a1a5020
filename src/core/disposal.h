#pragma once

#include <vector>

#include "rushlight/core/value.h"

namespace rush {

/// Destroys the values. The destructors of containers and objects call it, and it keeps them from recursing deeply, as
/// they would on a list that a loop has nested a million times.
void dispose(std::vector<Value>& values) noexcept;

}  // namespace rush
