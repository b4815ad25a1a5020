// Highway has no multiplication of bytes, so the kernels for that name each processor's own instructions.
#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/product.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <arm_neon.h>
#include <sys/auxv.h>
#endif

#define RUSHLIGHT_EACH _Pragma("GCC unroll 8") for

namespace rush::kernels {

/// Takes an integer, because the address may lie outside any array.
[[gnu::always_inline]] inline void prefetch_weights(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

#if defined(__x86_64__)

// These go by the width of the float32 kernels, and so heed the cap on the instruction set.
inline bool has_avx2() { return panel_layout().lanes >= 8; }
inline bool has_avx512() { return panel_layout().lanes >= 16; }
inline bool has_avx512_vnni() { return has_avx512() && __builtin_cpu_supports("avx512vnni"); }

[[gnu::target("avx2")]] inline __m256i broadcast_word(const void* from) {
  float word = 0;  // As a float, it is broadcast by the load alone.
  std::memcpy(&word, from, sizeof(word));
  return __m256i(_mm256_set1_ps(word));
}

/// Adds to each 16-bit sum the products of two unsigned bytes with two signed ones. Only their own sum saturates.
[[gnu::target("avx2")]] inline void add_shorts(__m256i& sums, __m256i unsigned_bytes, __m256i signed_bytes) {
  // Given the intrinsic, GCC regroups the additions, and runs out of registers.
  asm volatile("vpaddw %1, %0, %0" : "+x"(sums) : "x"(_mm256_maddubs_epi16(unsigned_bytes, signed_bytes)));
}

/// Adds to each 32-bit sum the products of four unsigned bytes with four signed ones.
[[gnu::target("avx512vnni")]] inline void add_quads(__m512i& sums, __m512i unsigned_bytes, __m512i signed_bytes) {
  // Given the intrinsic, GCC reorders a tile's instructions, and runs out of registers.
  asm volatile("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
}

#elif defined(__aarch64__) && defined(__linux__)

inline bool has_neon_dot_product() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }

#endif

}  // namespace rush::kernels
