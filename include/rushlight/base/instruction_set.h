#pragma once

#include <string_view>

#include "rushlight/base/standard.h"

namespace rush {

/// What the CPU's kernels use: "avx512", "avx2", "neon" or "baseline". It is the best that the processor has, or at
/// most the one that `RUSHLIGHT_ISA` named when the process started. Throws if that variable holds no such name.
std::string_view instruction_set();

}  // namespace rush
