// Vectors of either floating-point type, for the kernels that serve both or float64 alone.
#if defined(RUSHLIGHT_KERNELS_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUSHLIGHT_KERNELS_LANES_INL_H
#undef RUSHLIGHT_KERNELS_LANES_INL_H
#else
#define RUSHLIGHT_KERNELS_LANES_INL_H
#endif

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

using Doubles = hn::ScalableTag<double>;
using Wide = hn::Vec<Doubles>;

template <typename T>
using VectorOf = hn::Vec<hn::ScalableTag<T>>;

template <typename T>
constexpr int64_t kLanesOf = hn::MaxLanes(hn::ScalableTag<T>());
constexpr int64_t kDoubleLanes = kLanesOf<double>;

/// Loads `count > 0` values, or a whole vector if that is less. The other lanes are zero.
template <typename T>
HWY_INLINE VectorOf<T> load_up_to(int64_t count, const T* from) {
  const hn::ScalableTag<T> d;
  if constexpr (kLanesOf<T> > 1) {
    if (count < kLanesOf<T>)
      return hn::BitCast(d, Part{count * (kLanes / kLanesOf<T>)}.load(reinterpret_cast<const float*>(from)));
  }
  return hn::LoadU(d, from);
}

template <typename T>
HWY_INLINE void store_up_to(int64_t count, VectorOf<T> v, T* to) {
  if constexpr (kLanesOf<T> > 1) {
    if (count < kLanesOf<T>) {
      // Not as floats: the compiler may assume that a store of one leaves all doubles as they were.
      HWY_ALIGN T lanes[kLanesOf<T>];
      hn::Store(v, hn::ScalableTag<T>(), lanes);
      RUSHLIGHT_UNROLL
      for (int64_t piece = kLanesOf<T> / 2; piece > 0; piece /= 2) {
        const int64_t done = count & (kLanesOf<T> - 2 * piece);
        if (count & piece) std::memcpy(to + done, lanes + done, piece * sizeof(T));
      }
      return;
    }
  }
  hn::StoreU(v, hn::ScalableTag<T>(), to);
}

/// The dot products of `x` with four rows, all of `count` consecutive values.
template <typename T>
HWY_INLINE void four_dots(const T* const (&rows)[4], const T* x, int64_t count, T (&dots)[4]) {
  const hn::ScalableTag<T> d;
  VectorOf<T> sums[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  const auto add = [&](int64_t i, int64_t present) {
    const VectorOf<T> factors = load_up_to(present, x + i);
    RUSHLIGHT_UNROLL
    for (int r = 0; r < 4; ++r) sums[r] = hn::MulAdd(load_up_to(present, rows[r] + i), factors, sums[r]);
  };
  int64_t i = 0;
  for (; i + kLanesOf<T> <= count; i += kLanesOf<T>) add(i, kLanesOf<T>);
  if (i < count) add(i, count - i);
  RUSHLIGHT_UNROLL
  for (int r = 0; r < 4; ++r) dots[r] = hn::GetLane(hn::SumOfLanes(d, sums[r]));
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
