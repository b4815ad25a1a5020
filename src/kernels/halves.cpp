#include "kernels/halves.h"

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/halves.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

using Words = hn::RebindToUnsigned<Floats>;
using HalfWords = hn::Rebind<uint16_t, Floats>;
using Halves = hn::Rebind<hwy::float16_t, Floats>;

// Where the processor has no float16, Highway's stand-in mistakes infinities and rounds toward zero.
constexpr bool kHasFloat16 = HWY_NATIVE_FMA;  // Among our instruction sets, the two come together.

template <typename Convert>
HWY_INLINE HWY_FLATTEN int64_t in_whole_vectors(int64_t count, const Convert& convert) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) convert(i);
  return i;
}

}  // namespace

int64_t to_float16(const float* x, uint16_t* y, int64_t count) {
  return in_whole_vectors(kHasFloat16 ? count : 0, [=](int64_t i) {
    hn::StoreU(hn::DemoteTo(Halves(), load(x + i)), Halves(), reinterpret_cast<hwy::float16_t*>(y + i));
  });
}

int64_t from_float16(const uint16_t* x, float* y, int64_t count) {
  return in_whole_vectors(kHasFloat16 ? count : 0, [=](int64_t i) {
    store(hn::PromoteTo(Floats(), hn::LoadU(Halves(), reinterpret_cast<const hwy::float16_t*>(x + i))), y + i);
  });
}

int64_t to_bfloat16(const float* x, uint16_t* y, int64_t count) {
  return in_whole_vectors(count, [=](int64_t i) {
    const Vector value = load(x + i);
    const auto bits = hn::BitCast(Words(), hn::IfThenElse(hn::IsNaN(value), splat(kNaN), value));
    const auto is_odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(Words(), 1));
    const auto upper = hn::ShiftRight<16>(bits + is_odd + hn::Set(Words(), 0x7fff));
    hn::StoreU(hn::DemoteTo(HalfWords(), hn::BitCast(Integers(), upper)), HalfWords(), y + i);
  });
}

int64_t from_bfloat16(const uint16_t* x, float* y, int64_t count) {
  return in_whole_vectors(count, [=](int64_t i) {
    store(hn::BitCast(Floats(), hn::ShiftLeft<16>(hn::PromoteTo(Words(), hn::LoadU(HalfWords(), x + i)))), y + i);
  });
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(to_float16);
HWY_EXPORT(from_float16);
HWY_EXPORT(to_bfloat16);
HWY_EXPORT(from_bfloat16);

int64_t to_float16(const float* x, uint16_t* y, int64_t count) { return HWY_DYNAMIC_DISPATCH(to_float16)(x, y, count); }

int64_t from_float16(const uint16_t* x, float* y, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(from_float16)(x, y, count);
}

int64_t to_bfloat16(const float* x, uint16_t* y, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(to_bfloat16)(x, y, count);
}

int64_t from_bfloat16(const uint16_t* x, float* y, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(from_bfloat16)(x, y, count);
}

}  // namespace rush::kernels
#endif
