#pragma once

#include "rushlight/core/value.h"

namespace rush::archive {

/// Holds the storage of every tensor that `value` leads to: as a parameter if a parameter field has it, and otherwise
/// as a buffer.
void hold_weights(const Value& value);

}  // namespace rush::archive
