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

/// As `Part` does it, but as the values' own type, or the compiler could move a load of them past the store.
template <typename D, typename T>
HWY_INLINE void store_by_halves(D /*d*/, [[maybe_unused]] int64_t count, [[maybe_unused]] hn::Vec<D> v,
                                [[maybe_unused]] T* to) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (hn::MaxLanes(D()) > 1) {
    constexpr hn::Half<D> kHalf;
    constexpr int64_t kCount = hn::MaxLanes(kHalf);
    auto rest = hn::LowerHalf(kHalf, v);
    if (count & kCount) {
      hn::StoreU(rest, kHalf, to);
      rest = hn::UpperHalf(kHalf, v);
      to += kCount;
    }
    store_by_halves(kHalf, count, rest, to);
  }
#endif
}

template <typename T>
HWY_INLINE void store_up_to(int64_t count, VectorOf<T> v, T* to) {
  const hn::ScalableTag<T> d;
  if (kLanesOf<T> == 1 || count >= kLanesOf<T>) return hn::StoreU(v, d, to);
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(v, hn::FirstN(d, count), d, to);
#else
  store_by_halves(d, count, v, to);
#endif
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
