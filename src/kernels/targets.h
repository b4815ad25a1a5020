#pragma once

// Chooses the instruction sets that the kernels are compiled for. Include it before any of Highway's headers.
//
// What remains is AVX2, AVX-512, NEON and the compiler's baseline. The bits below HWY_AVX3 are AVX-512's later
// extensions, which add nothing for float32. Scalable vectors can't be kept in arrays, as the register tiles are.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | (HWY_AVX3 - 1) | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

#include <hwy/targets.h>
