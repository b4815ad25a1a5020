#include "kernels/bags.h"

#include <algorithm>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/bags.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

template <int Vectors, typename Lanes>
HWY_INLINE void sum_columns(const Bag& bag, int64_t first, Lanes lanes, float divisor, float* y) {
  // The hardware can't foresee the rows. One that is asked for this far ahead has time to come from memory.
  constexpr int64_t kAhead = 16;
  const float* table = bag.table + first;
  Vector sums[Vectors];
  RUSHLIGHT_UNROLL
  for (Vector& sum : sums) sum = zeros();
  for (int64_t i = 0; i < bag.count; ++i) {
    const uint64_t later = bag.indices[std::min(i + kAhead, bag.readable - 1)];
    prefetch_span<Vectors * kLanes, 1>(table, later * bag.width);
    if (bag.indices[i] == bag.skipped) continue;
    const float* row = table + bag.indices[i] * bag.width;
    const Vector factor = splat(bag.factors != nullptr ? bag.factors[i] : 1);
    RUSHLIGHT_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[v] = hn::MulAdd(factor, lanes.load(row + v * kLanes), sums[v]);
  }
  RUSHLIGHT_UNROLL
  for (int v = 0; v < Vectors; ++v) lanes.store(sums[v] / splat(divisor), y + first + v * kLanes);
}

}  // namespace

void sum_bag(const Bag& bag, float divisor, float* y) {
  int64_t i = 0;
  for (; i + 8 * kLanes <= bag.width; i += 8 * kLanes) sum_columns<8>(bag, i, Whole(), divisor, y);
  for (; i + 4 * kLanes <= bag.width; i += 4 * kLanes) sum_columns<4>(bag, i, Whole(), divisor, y);
  for (; i + 2 * kLanes <= bag.width; i += 2 * kLanes) sum_columns<2>(bag, i, Whole(), divisor, y);
  for_each_vector(bag.width - i, [&](int64_t j, auto lanes) { sum_columns<1>(bag, i + j, lanes, divisor, y); });
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(sum_bag);

void sum_bag(const Bag& bag, float divisor, float* y) { HWY_DYNAMIC_DISPATCH(sum_bag)(bag, divisor, y); }

}  // namespace rush::kernels
#endif
