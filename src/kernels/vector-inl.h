// The vocabulary of the vector kernels. Like every -inl.h file, it is included once for each instruction set.
#if defined(RUSHLIGHT_KERNELS_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUSHLIGHT_KERNELS_VECTOR_INL_H
#undef RUSHLIGHT_KERNELS_VECTOR_INL_H
#else
#define RUSHLIGHT_KERNELS_VECTOR_INL_H
#endif

#include <cstdint>
#include <cstring>
#include <limits>

#include "kernels/targets.h"

#include <hwy/highway.h>

// GCC at -O2 keeps an array of vectors in registers only if every loop over it is unrolled. It may ignore this
// before a range-based loop with a long body.
#define RUSHLIGHT_UNROLL _Pragma("GCC unroll 32")

// Whether GCC reorders a function's instructions before it assigns registers. That interleaves independent chains of
// them, but makes a full register tile spill. The default is to do it on Arm and not on x86.
#if HWY_COMPILER_GCC_ACTUAL
#define RUSHLIGHT_INTERLEAVE HWY_NOINLINE HWY_FLATTEN __attribute__((optimize("schedule-insns", "sched-pressure")))
#define RUSHLIGHT_KEEP_ORDER HWY_NOINLINE __attribute__((optimize("no-schedule-insns")))
#else
#define RUSHLIGHT_INTERLEAVE HWY_NOINLINE HWY_FLATTEN
#define RUSHLIGHT_KEEP_ORDER HWY_NOINLINE
#endif

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Integers = hn::RebindToSigned<Floats>;
using Vector = hn::Vec<Floats>;

constexpr int64_t kLanes = hn::MaxLanes(Floats());
constexpr int kRegisters = HWY_ARCH_ARM_A64 || kLanes == 16 ? 32 : 16;
constexpr bool kMasksAreFree = HWY_TARGET == HWY_AVX3;  ///< Part of a vector moves as fast as a whole one.
constexpr int64_t kCacheLine = 64;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

HWY_INLINE Vector splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE Vector zeros() { return hn::Zero(Floats()); }
HWY_INLINE float sum_of_lanes(Vector v) { return hn::GetLane(hn::SumOfLanes(Floats(), v)); }

// Bounds that let a NaN in `x` through. What Highway's Min and Max do with NaN depends on the instruction set.
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
HWY_INLINE Vector at_least(Vector x, Vector low) { return hn::Max(low, x); }  // x86 returns its second operand.
HWY_INLINE Vector at_most(Vector x, Vector high) { return hn::Min(high, x); }
#else
HWY_INLINE Vector at_least(Vector x, Vector low) { return hn::IfThenElse(x < low, low, x); }
HWY_INLINE Vector at_most(Vector x, Vector high) { return hn::IfThenElse(x > high, high, x); }
#endif
HWY_INLINE Vector clamp(Vector x, Vector low, Vector high) { return at_most(at_least(x, low), high); }

// NaN in either argument wins.
HWY_INLINE Vector maximum(Vector a, Vector b) { return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b)); }
HWY_INLINE Vector minimum(Vector a, Vector b) { return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b)); }

/// Moves whole vectors, at any alignment. Code that is written for this and `Part` needs no scalar tail.
struct Whole {
  HWY_INLINE Vector load(const float* from) const { return hn::LoadU(Floats(), from); }
  HWY_INLINE void store(Vector v, float* to) const { hn::StoreU(v, Floats(), to); }
  HWY_INLINE Vector keep(Vector v, Vector /*otherwise*/) const { return v; }
};

/// Moves the first `count` lanes and touches no memory beyond them. The other lanes load as zero. Only on AVX-512 may
/// that be all of them.
struct Part {
  int64_t count;

  HWY_INLINE Vector load(const float* from) const {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
    return hn::MaskedLoad(mask(), Floats(), from);
#else
    // In pieces of fixed size, because a call to memcpy would spill every vector register.
    HWY_ALIGN float lanes[kLanes] = {};
    RUSHLIGHT_UNROLL
    for (int64_t piece = kLanes / 2; piece > 0; piece /= 2) {
      const int64_t done = count & (kLanes - 2 * piece);
      if (count & piece) std::memcpy(lanes + done, from + done, piece * sizeof(float));
    }
    return hn::Load(Floats(), lanes);
#endif
  }

#if HWY_TARGET == HWY_AVX3
  HWY_INLINE void store(Vector v, float* to) const { hn::BlendedStore(v, mask(), Floats(), to); }
#elif HWY_TARGET == HWY_SCALAR
  HWY_INLINE void store(Vector /*v*/, float* /*to*/) const {}
#else
  // AVX2's masked store is slower than this on AMD's processors.
  HWY_INLINE void store(Vector v, float* to) const { store_halves(Floats(), v, to); }
  template <typename D>
  HWY_INLINE void store_halves(D /*d*/, hn::Vec<D> v, float* to) const {
    constexpr hn::Half<D> kHalf;
    constexpr int64_t kCount = hn::MaxLanes(kHalf);
    auto rest = hn::LowerHalf(kHalf, v);
    if (count & kCount) {
      hn::StoreU(rest, kHalf, to);
      rest = hn::UpperHalf(kHalf, v);
      to += kCount;
    }
    if constexpr (kCount > 1) store_halves(kHalf, rest, to);
  }
#endif
  HWY_INLINE Vector keep(Vector v, Vector otherwise) const { return hn::IfThenElse(mask(), v, otherwise); }
  HWY_INLINE hn::Mask<Floats> mask() const { return hn::FirstN(Floats(), count); }
};

HWY_INLINE Vector load(const float* from) { return Whole().load(from); }
HWY_INLINE void store(Vector v, float* to) { Whole().store(v, to); }

/// Takes an integer, because the address may lie outside any array, which is harmless here but not for a pointer.
template <int CacheLevel = 2>
HWY_INLINE void prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 4 - CacheLevel);  // NOLINT(performance-no-int-to-ptr)
  asm volatile("");  // Or GCC drops calls of a function that only prefetches, as having no effect.
}

/// Asks for `Count` values from `values[offset]` on.
template <int64_t Count, int CacheLevel = 2>
HWY_INLINE void prefetch_span(const float* values, int64_t offset) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(values) + offset * sizeof(float);
  RUSHLIGHT_UNROLL
  for (int64_t byte = 0; byte < Count * sizeof(float); byte += kCacheLine) prefetch<CacheLevel>(address + byte);
}

/// Covers `[0, count)` with calls of `body(index, lanes)`, where `lanes` is a `Whole` or, at the end, a `Part`.
template <typename Body>
HWY_INLINE HWY_FLATTEN void for_each_vector(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, Whole());
  if (i < count) body(i, Part{count - i});
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
