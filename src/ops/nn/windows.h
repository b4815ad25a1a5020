#pragma once

#include <string_view>

#include "kernels/window.h"
#include "rushlight/core/dims.h"

namespace rush::ops {

/// One value for each of `rank` spatial dimensions, from that many or from one. Each must be at least `least`.
Dims per_dimension(const Dims& values, int64_t rank, std::string_view name, int64_t least);

/// `window` with its output size worked out. Throws if the input is too small for one position.
kernels::Window slide(kernels::Window window, bool ceil_mode = false);

}  // namespace rush::ops
