#pragma once

#include <cstdint>

// Conversions between float32 and the narrower formats, which round to nearest even. Each converts as many values as it
// can in whole vectors, which may be none, and returns that number.

namespace rush::kernels {

int64_t to_float16(const float* x, uint16_t* y, int64_t count);
int64_t from_float16(const uint16_t* x, float* y, int64_t count);
int64_t to_bfloat16(const float* x, uint16_t* y, int64_t count);
int64_t from_bfloat16(const uint16_t* x, float* y, int64_t count);

}  // namespace rush::kernels
