#pragma once

#include <cstdint>

#include "kernels/pointwise.h"

namespace rush::kernels::complex64 {

/// Adds, subtracts or multiplies `count` complex numbers, each of which is two floats. It runs on the calling thread.
void binary(Binary function, Row a, Row b, float* y, int64_t count);

}  // namespace rush::kernels::complex64
