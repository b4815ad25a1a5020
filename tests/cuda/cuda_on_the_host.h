// What a kernel needs of CUDA in order to compile for the host. It includes nothing, so that compiling is quick.
#pragma once

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's.
#define __global__
#define __grid_constant__
#define __launch_bounds__(threads)
#define __shared__ static

// The stand-in driver sets these. It runs one block at a time, and that block's threads in turns.
extern "C" {
struct Index {
  unsigned x;
} threadIdx, blockIdx;
void (*wait_at_barrier)();
}

inline void __syncthreads() { wait_at_barrier(); }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned long long>(a) * b >> 32; }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
// NOLINTEND(bugprone-reserved-identifier)

#ifdef __aarch64__
using HostHalf = __fp16;
#else
using HostHalf = _Float16;
#endif

inline float float_of_half(unsigned short bits) { return __builtin_bit_cast(HostHalf, bits); }
inline unsigned short half_of_float(float x) { return __builtin_bit_cast(unsigned short, static_cast<HostHalf>(x)); }

template <class T>
T atomicCAS(T* place, T expected, T value) {
  const T before = *place;
  if (before == expected) *place = value;
  return before;
}

template <class T>
void atomicAdd(T* place, T value) {
  *place += value;
}

#define UNARY(name)                                             \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
#define BINARY(name)                                                        \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  inline double name(double x, double y) { return __builtin_##name(x, y); }

// clang-format off
namespace cuda_math {
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(ceil) UNARY(cos) UNARY(cosh) UNARY(erf)
UNARY(erfc) UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(fabs) UNARY(floor) UNARY(lgamma) UNARY(log) UNARY(log10)
UNARY(log1p) UNARY(log2) UNARY(rint) UNARY(sin) UNARY(sinh) UNARY(sqrt) UNARY(tan) UNARY(tanh) UNARY(trunc)
BINARY(atan2) BINARY(copysign) BINARY(fmod) BINARY(hypot) BINARY(pow)
}  // namespace cuda_math
using namespace cuda_math;
// clang-format on
