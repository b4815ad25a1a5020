#pragma once

#include <cstdint>

#include "kernels/pooling.h"

// Pooling over dense channels-last images of quantized bytes, on the context's threads.

namespace rush::kernels {

void max_pool(const PoolShape& shape, const uint8_t* x, uint8_t* y);
/// Padding counts as `zero_point`.
void average_pool(const PoolShape& shape, const uint8_t* x, int32_t zero_point, uint8_t* y);

}  // namespace rush::kernels
