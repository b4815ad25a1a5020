// Reductions along one row.
#if defined(RUSHLIGHT_KERNELS_REDUCE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUSHLIGHT_KERNELS_REDUCE_INL_H
#undef RUSHLIGHT_KERNELS_REDUCE_INL_H
#else
#define RUSHLIGHT_KERNELS_REDUCE_INL_H
#endif

#include <algorithm>

#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

/// Folds the vectors `term(index, lanes)` over `[begin, end)`, in four chains that hide the latency of `combine`.
template <typename Term, typename Combine>
HWY_INLINE HWY_FLATTEN Vector fold(int64_t begin, int64_t end, Vector identity, const Term& term,
                                   const Combine& combine) {
  Vector chains[] = {identity, identity, identity, identity};
  int64_t i = begin;
  for (; i + 4 * kLanes <= end; i += 4 * kLanes) {
    RUSHLIGHT_UNROLL
    for (int chain = 0; chain < 4; ++chain) chains[chain] = combine(chains[chain], term(i + chain * kLanes, Whole()));
  }
  Vector result = combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
  for_each_vector(end - i,
                  [&](int64_t j, auto lanes) { result = combine(result, lanes.keep(term(i + j, lanes), identity)); });
  return result;
}

/// Sums `term(index, lanes)`. Short stretches are summed in float32 and their totals in float64, so the error doesn't
/// grow with `count`.
template <typename Term>
HWY_INLINE double sum(int64_t count, const Term& term) {
  constexpr int64_t kStretch = 64 * kLanes;
  double total = 0;
  for (int64_t i = 0; i < count; i += kStretch) {
    total +=
        sum_of_lanes(fold(i, std::min(i + kStretch, count), zeros(), term, [](Vector a, Vector b) { return a + b; }));
  }
  return total;
}

/// The largest of the vectors `term(index, lanes)`. It may miss a NaN, which a softmax meets again in its sum.
template <typename Term>
HWY_INLINE float largest(int64_t count, const Term& term) {
  const Vector lanes = fold(0, count, splat(-kInfinity), term, [](Vector a, Vector b) { return hn::Max(a, b); });
  return hn::GetLane(hn::MaxOfLanes(Floats(), lanes));
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
