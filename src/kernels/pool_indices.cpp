#include "kernels/pool_indices.h"

#include <algorithm>

#include "base/watchdog.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pool_indices.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

HWY_INLINE void store_widened(hn::Vec<Integers> positions, int64_t* y) {
  const hn::ScalableTag<int64_t> wide;
#if HWY_TARGET == HWY_SCALAR
  hn::StoreU(hn::PromoteTo(wide, positions), wide, y);
#else
  const hn::Half<Integers> half;
  hn::StoreU(hn::PromoteTo(wide, hn::LowerHalf(half, positions)), wide, y);
  hn::StoreU(hn::PromoteTo(wide, hn::UpperHalf(half, positions)), wide, y + kLanes / 2);
#endif
}

/// Writes whole vectors of positions, whatever `lanes` loads.
template <int Vectors, typename Lanes>
HWY_INLINE void locate_in_window(const PoolLine& line, const PoolSpan& columns, const float* x, Lanes lanes,
                                 int64_t* y) {
  const Integers integers;
  const int64_t corner = line.first + columns.first;
  Vector best[Vectors];
  Vector found[Vectors];  // Integers, which are only moved.
  RUSHLIGHT_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    best[v] = splat(-kInfinity);
    found[v] = hn::BitCast(Floats(), hn::Set(integers, static_cast<int32_t>(corner)));
  }
  for (int64_t i = 0; i < line.planes; ++i) {
    for (int64_t j = 0; j < line.rows; ++j) {
      for (int64_t k = 0; k < columns.count; ++k) {
        const int64_t at = corner + i * line.plane_step + j * line.row_step + k * line.column_step;
        const Vector here = hn::BitCast(Floats(), hn::Set(integers, static_cast<int32_t>(at)));
        RUSHLIGHT_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          const Vector values = lanes.load(x + at * line.channels + v * kLanes);
          const auto wins = hn::Or(values > best[v], hn::IsNaN(values));
          best[v] = hn::IfThenElse(wins, values, best[v]);
          found[v] = hn::IfThenElse(wins, here, found[v]);
        }
      }
    }
  }
  RUSHLIGHT_UNROLL
  for (int v = 0; v < Vectors; ++v) store_widened(hn::BitCast(integers, found[v]), y + v * kLanes);
}

}  // namespace

void locate_maxima(const PoolLine& given, const float* x, int64_t* y) {
  constexpr int kVectors = 4;
  constexpr int64_t kMostUnwatched = 256;  // The taps of a window.
  const PoolLine line = given;             // A copy, which no store can change.
  for (const PoolSpan columns : line.columns) {
    const int64_t taps = line.planes * line.rows * columns.count;
    if (taps > kMostUnwatched) checkpoint(taps * line.channels);
    int64_t c = 0;
    for (; c + kVectors * kLanes <= line.channels; c += kVectors * kLanes)
      locate_in_window<kVectors>(line, columns, x + c, Whole(), y + c);
    for (; c + kLanes <= line.channels; c += kLanes) locate_in_window<1>(line, columns, x + c, Whole(), y + c);
    if (c < line.channels) {
      int64_t last[kLanes];
      locate_in_window<1>(line, columns, x + c, Part{line.channels - c}, last);
      std::copy_n(last, line.channels - c, y + c);
    }
    y += line.channels;
  }
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(locate_maxima);

void locate_maxima(const PoolLine& line, const float* x, int64_t* y) {
  HWY_DYNAMIC_DISPATCH(locate_maxima)(line, x, y);
}

}  // namespace rush::kernels
#endif
