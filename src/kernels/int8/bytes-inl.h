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

// The stores take lanes from 0 to 255.
#if HWY_TARGET == HWY_AVX3
HWY_INLINE Words load_bytes(Part part, const uint8_t* from) {
  return hn::PromoteTo(Integers(), hn::MaskedLoad(hn::FirstN(LaneBytes(), part.count), LaneBytes(), from));
}
HWY_INLINE void store_bytes(Whole, Words v, uint8_t* to) {
  hn::StoreU(hn::Vec<LaneBytes>{_mm512_maskz_cvtepi32_epi8(0xffff, v.raw)}, LaneBytes(), to);
}
HWY_INLINE void store_bytes(Part part, Words v, uint8_t* to) {
  _mm_mask_storeu_epi8(to, part.mask().raw, _mm512_maskz_cvtepi32_epi8(0xffff, v.raw));
}
#else
HWY_INLINE Words load_bytes(Part part, const uint8_t* from) {
  uint8_t bytes[kLanes] = {};
  std::memcpy(bytes, from, part.count);
  return load_bytes(Whole(), bytes);
}
HWY_INLINE void store_bytes(Whole, Words v, uint8_t* to) {
  hn::StoreU(hn::U8FromU32(hn::BitCast(hn::RebindToUnsigned<Integers>(), v)), LaneBytes(), to);
}
HWY_INLINE void store_bytes(Part part, Words v, uint8_t* to) {
  uint8_t bytes[kLanes];
  store_bytes(Whole(), v, bytes);
  std::memcpy(to, bytes, part.count);
}
#endif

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
  HWY_INLINE Words round(Vector steps) const { return round_between(steps, low_, high_); }
  /// The same with narrower bounds, which have been through `bound`.
  HWY_INLINE Words round_between(Vector steps, Vector low, Vector high) const {
    return hn::BitCast(Integers(), between(steps, low, high) + splat(kRounder)) + shift_;
  }
  HWY_INLINE Vector bound(Vector steps) const { return between(steps, low_, high_); }
  HWY_INLINE Words quantize(Vector real) const { return round(real * inverse_); }
  HWY_INLINE Vector real(Words bytes) const { return hn::MulAdd(to_floats(bytes), scale_, origin_); }

 private:
  static HWY_INLINE Vector between(Vector x, Vector low, Vector high) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
    return hn::Min(hn::Max(x, low), high);
#else
    return hn::Min(hn::IfThenElse(x > low, x, low), high);
#endif
  }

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
