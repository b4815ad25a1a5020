// The CUDA source that generated kernels start with. It includes no header, so running needs no toolkit.
#pragma once

#include <string_view>

namespace rush::cuda {

inline constexpr std::string_view kPrelude = R"(
using int64 = long long;

#ifdef __CUDACC_RTC__
float float_of_half(unsigned short bits) { float x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits)); return x; }
unsigned short half_of_float(float x) { unsigned short bits; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); return bits; }
#endif

struct Half {
  Half() = default;
  Half(float x) : bits(half_of_float(x)) {}
  operator float() const { return float_of_half(bits); }
  unsigned short bits;
};

struct BFloat16 {
  BFloat16() = default;
  BFloat16(float x) {
    const unsigned wide = __float_as_uint(x);
    bits = x != x ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
  operator float() const { return __uint_as_float(unsigned(bits) << 16); }
  unsigned short bits;
};

template <class A, class B> constexpr bool kSame = false;
template <class A> constexpr bool kSame<A, A> = true;
template <class T> constexpr bool kNarrow = kSame<T, Half> || kSame<T, BFloat16>;
template <class T> constexpr bool kFloating = kSame<T, float> || kSame<T, double>;

template <class To, class From> To convert(From x) {
  if constexpr (kSame<To, From>) return x;
  else if constexpr (kNarrow<From>) return convert<To>(float(x));
  else if constexpr (kNarrow<To>) return To(float(x));
  else if constexpr (kSame<To, bool>) return x != 0;
  else if constexpr (kFloating<From> && !kFloating<To>) return To(int64(x));
  else return To(x);
}

float infinity() { return __uint_as_float(0x7f800000); }
template <class T> T highest() { if constexpr (kFloating<T>) return infinity(); else return 0x7fffffffffffffff; }
template <class T> T lowest() { return kFloating<T> ? -highest<T>() : -highest<T>() - 1; }
// These give NaN if either argument is NaN.
template <class T> T larger(T a, T b) { return a < b || b != b ? b : a; }
template <class T> T smaller(T a, T b) { return b < a || b != b ? b : a; }
template <class T> T sigmoid(T x) { return 1 / (1 + exp(-x)); }

// An offset into each of N arrays.
template <int N> struct Offsets { int of[N]; };

// An index space of up to kRank axes, innermost first. A division is a multiplication and a shift.
template <int kRank, int N> struct Axes {
  int rank;
  unsigned count;
  struct { unsigned size, multiplier, shift; int strides[N]; } axes[kRank];

  Offsets<N> operator()(unsigned index) const {
    Offsets<N> offsets = {};
#pragma unroll
    for (int d = 0; d < kRank; ++d) {
      if (d == rank) break;
      const unsigned rest = (__umulhi(index, axes[d].multiplier) + index) >> axes[d].shift;
#pragma unroll
      for (int n = 0; n < N; ++n) offsets.of[n] += int(index - rest * axes[d].size) * axes[d].strides[n];
      index = rest;
    }
    return offsets;
  }
};

// Up to four neighbours, which move in one instruction where they are adjacent and aligned.
template <class T> struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) Quad { T of[4]; };

template <class T> bool is_quad(const T* start, int step, int count) {
  return step == 1 && count == 4 && (unsigned long long)start % alignof(Quad<T>) == 0;
}
template <class T> Quad<T> load(const T* start, int step, int count) {
  if (is_quad(start, step, count)) return *(const Quad<T>*)start;
  Quad<T> values;
#pragma unroll
  for (int i = 0; i < 4; ++i) values.of[i] = start[i < count ? i * step : 0];
  return values;
}
template <class T> void store(T* start, int step, int count, Quad<T> values) {
  if (is_quad(start, step, count)) return void(*(Quad<T>*)start = values);
#pragma unroll
  for (int i = 0; i < 4; ++i) if (i < count) start[i * step] = values.of[i];
}

// The first fault of a run. A size of -1 stands for a division by zero.
struct Fault { int64 index, size; int stage; };

void raise(Fault* fault, int stage, int64 index, int64 size) {
  if (atomicCAS(&fault->stage, 0, stage) == 0) fault->index = index, fault->size = size;
}
)";

/// For kernels in which a team of threads shares each element of the index space.
inline constexpr std::string_view kTeamPrelude = R"(
// An array that is read along the reduced axes, with the offsets of slot kSlot.
template <class T, int kSlot> struct Line {
  T* start;
  template <int N> T& operator[](const Offsets<N>& at) const { return start[at.of[kSlot]]; }
  T& operator*() const { return *start; }
};
template <int kSlot, class T> Line<T, kSlot> line(T* start) { return {start}; }

struct Team {
  int size, step, member;

  // Combines the members' values, and gives each the result. All threads of the block must call it.
  template <class V, class Combine> V reduce(V value, Combine combine) const {
    __shared__ V values[256];
    if (size == 1) return value;
    values[threadIdx.x] = value;
    __syncthreads();
    for (int half = size / 2; half > 0; half /= 2) {
      if (member < half) values[threadIdx.x] = value = combine(value, values[threadIdx.x + half * step]);
      __syncthreads();
    }
    value = values[threadIdx.x - member * step];
    __syncthreads();
    return value;
  }
  template <class V> V sum(V value) const { return reduce(value, [](V a, V b) { return a + b; }); }
  template <class V> V maximum(V value) const { return reduce(value, [](V a, V b) { return larger(a, b); }); }
};
)";

}  // namespace rush::cuda
