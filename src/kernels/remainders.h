#pragma once

#include <cstdint>

#include "kernels/integer_rows.h"

namespace rush::kernels {

/// The divisions of `Float32` or `Float64` rows that round the quotient, with PyTorch's results. A remainder is exact
/// until the divisor is added to change its sign.
RowKernel float_division_kernel(Element element, bool floors, bool gives_remainder);

}  // namespace rush::kernels
