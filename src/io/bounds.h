#pragma once

#include <cstdint>

// Bounds on what a file may ask for. They lie far above real models, and below what would exhaust the stack or memory.

namespace rush::io {

/// Levels of containers in a pickle or in JSON, and of brackets and blocks in source.
constexpr int kMaxNesting = 256;

/// Values in a pickle, counting a shared container once for each reference to it, as a walk over it would.
constexpr int64_t kMaxUnfoldedValues = int64_t{1} << 26;

/// Bytes that a compressed record may inflate to, unless it holds a tensor's elements.
constexpr uint64_t kMaxInflatedRecord = uint64_t{256} << 20;

}  // namespace rush::io
