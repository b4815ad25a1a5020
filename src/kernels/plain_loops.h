// Lets the compiler vectorise a plain loop outside the kernels with more than the baseline's instructions.
#pragma once

// Marks a function whose loops take wide vectors. Call it only if `has_wide_vectors()`. It gets no fused multiply-adds,
// so it rounds as the rest of the code does.
#ifdef __x86_64__
#define RUSHLIGHT_WIDE_VECTORS [[gnu::target("avx2"), gnu::flatten, gnu::noinline]]
#else
#define RUSHLIGHT_WIDE_VECTORS [[gnu::flatten, gnu::noinline]]
#endif

// Says that a loop's trips don't depend on each other. Clang tests for that at run time, which GCC won't at -O2.
#ifndef __clang__
#define RUSHLIGHT_INDEPENDENT _Pragma("GCC ivdep")
#else
#define RUSHLIGHT_INDEPENDENT
#endif

namespace rush::kernels {

bool has_wide_vectors();

template <typename Loop>
RUSHLIGHT_WIDE_VECTORS void run_with_wide_vectors(const Loop& loop) {
  loop();
}

/// Runs `loop()`, which is compiled twice. It should call only small functions.
template <typename Loop>
void run_vectorised(const Loop& loop) {
  has_wide_vectors() ? run_with_wide_vectors(loop) : loop();
}

}  // namespace rush::kernels
