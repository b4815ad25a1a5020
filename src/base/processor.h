// The few things that threads need from the processor itself.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace rush {

/// Data that different threads write lies this far apart. Lines have 64 bytes, but many processors fetch them in pairs.
constexpr size_t kCacheLine = 128;

#ifdef __x86_64__

/// For each turn of a loop that waits for another thread.
inline void relax() { _mm_pause(); }

/// How the thread rounds, and whether it flushes denormal numbers to zero.
inline uint32_t float_mode() { return _mm_getcsr() & ~_MM_EXCEPT_MASK; }
inline void set_float_mode(uint32_t mode) { _mm_setcsr(mode); }

#elif defined(__aarch64__)

inline void relax() { asm volatile("yield"); }

inline uint32_t float_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
inline void set_float_mode(uint32_t mode) { asm volatile("msr fpcr, %0" : : "r"(uint64_t{mode})); }

#else

inline void relax() {}
inline uint32_t float_mode() { return 0; }
inline void set_float_mode(uint32_t /*mode*/) {}

#endif

}  // namespace rush
