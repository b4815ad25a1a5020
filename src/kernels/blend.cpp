#include "kernels/blend.h"

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/blend.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

/// Several vectors at a time, which share the cost of reading a tap.
template <int Vectors, typename Lanes>
HWY_INLINE void blend_vectors(const float* x, std::span<const Tap<float>> taps, float* y, bool accumulate,
                              Lanes lanes) {
  Vector sums[Vectors];
  RUSHLIGHT_UNROLL
  for (int v = 0; v < Vectors; ++v) sums[v] = accumulate ? lanes.load(y + v * kLanes) : zeros();
  for (const Tap<float>& tap : taps) {
    RUSHLIGHT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      sums[v] = hn::MulAdd(splat(tap.weight), lanes.load(x + tap.offset + v * kLanes), sums[v]);
    }
  }
  RUSHLIGHT_UNROLL
  for (int v = 0; v < Vectors; ++v) lanes.store(sums[v], y + v * kLanes);
}

void blend(const float* x, std::span<const Tap<float>> taps, float* y, int64_t count, bool accumulate) {
  constexpr int kVectors = 4;
  int64_t i = 0;
  for (; i + kVectors * kLanes <= count; i += kVectors * kLanes) {
    blend_vectors<kVectors>(x + i, taps, y + i, accumulate, Whole());
  }
  for_each_vector(count - i,
                  [&](int64_t j, auto lanes) { blend_vectors<1>(x + i + j, taps, y + i + j, accumulate, lanes); });
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(blend);

void blend(const float* x, std::span<const Tap<float>> taps, float* y, int64_t count, bool accumulate) {
  HWY_DYNAMIC_DISPATCH(blend)(x, taps, y, count, accumulate);
}

}  // namespace rush::kernels
#endif
