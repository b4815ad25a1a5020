// Bytes in the 32-bit lanes of a vector, and their way to and from real numbers.
#if defined(RUSHLIGHT_KERNELS_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUSHLIGHT_KERNELS_BYTES_INL_H
#undef RUSHLIGHT_KERNELS_BYTES_INL_H
#else
#define RUSHLIGHT_KERNELS_BYTES_INL_H
#endif

#include <bit>

#include "kernels/int8/grid.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

using Words = hn::Vec<Integers>;
using LaneBytes = hn::Rebind<uint8_t, Integers>;

HWY_INLINE Words splat_word(int32_t value) { return hn::Set(Integers(), value); }
HWY_INLINE Words load_words(const int32_t* from) { return hn::LoadU(Integers(), from); }
HWY_INLINE void store_words(Words v, int32_t* to) { hn::StoreU(v, Integers(), to); }
HWY_INLINE Vector to_floats(Words v) { return hn::ConvertTo(Floats(), v); }

HWY_INLINE Words load_bytes(Whole, const uint8_t* from) {
  return hn::PromoteTo(Integers(), hn::LoadU(LaneBytes(), from));
}
HWY_INLINE Words load_bytes(Part part, const uint8_t* from) {
  uint8_t bytes[kLanes] = {};
  std::memcpy(bytes, from, part.count);
  return load_bytes(Whole(), bytes);
}

/// Each lane is from 0 to 255.
HWY_INLINE void store_bytes(Whole, Words v, uint8_t* to) {
  hn::StoreU(hn::U8FromU32(hn::BitCast(hn::RebindToUnsigned<Integers>(), v)), LaneBytes(), to);
}
HWY_INLINE void store_bytes(Part part, Words v, uint8_t* to) {
  uint8_t bytes[kLanes];
  store_bytes(Whole(), v, bytes);
  std::memcpy(to, bytes, part.count);
}

/// A grid in vectors. The arithmetic follows PyTorch's x86 kernels, down to the order of the roundings.
class GridLanes {
 public:
  HWY_INLINE explicit GridLanes(const Grid& grid)
      : scale_(splat(grid.scale)),
        inverse_(splat(1 / grid.scale)),
        origin_(splat(-grid.scale * grid.zero_point)),
        low_(splat(grid.low - grid.zero_point)),
        high_(splat(grid.high - grid.zero_point)),
        shift_(splat_word(grid.zero_point - std::bit_cast<int32_t>(kRounder))) {}

  /// The byte that is the nearest to so many steps from zero. NaN gives the lowest.
  HWY_INLINE Words round(Vector steps) const {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
    const Vector floored = hn::Max(steps, low_);
#else
    const Vector floored = hn::IfThenElse(steps > low_, steps, low_);
#endif
    return hn::BitCast(Integers(), hn::Min(floored, high_) + splat(kRounder)) + shift_;
  }
  HWY_INLINE Words quantize(Vector real) const { return round(real * inverse_); }
  HWY_INLINE Vector real(Words bytes) const { return hn::MulAdd(to_floats(bytes), scale_, origin_); }

 private:
  // Adding this leaves a small number, rounded to even, in the low bits.
  static constexpr float kRounder = 0x1.8p23f;

  Vector scale_;
  Vector inverse_;
  Vector origin_;
  Vector low_;
  Vector high_;
  Words shift_;
};

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
