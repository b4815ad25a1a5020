#include "kernels/remainders.h"

#include <cmath>
#include <limits>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/remainders.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

template <typename T>
HWY_NOINLINE void remainders_by_lane(T* a, const T* b) {
  for (int64_t i = 0; i < kLanesOf<T>; ++i) a[i] = std::fmod(a[i], b[i]);
}

/// `fmod`. While the quotient is a whole number that `T` can count to, a fused multiply-add gives it exactly.
template <typename T>
HWY_INLINE VectorOf<T> truncated_remainder(VectorOf<T> a, VectorOf<T> b) {
  const hn::ScalableTag<T> d;
  const auto divisor = hn::Abs(b);
  const auto quotient = hn::Abs(a) / divisor;
  const auto is_plain = hn::And(quotient < hn::Set(d, 1 / std::numeric_limits<T>::epsilon()),
                                divisor < hn::Set(d, std::numeric_limits<T>::infinity()));
  if (!HWY_NATIVE_FMA || !hn::AllTrue(d, is_plain)) {
    HWY_ALIGN T lanes[2][kLanesOf<T>];
    hn::Store(a, d, lanes[0]);
    hn::Store(b, d, lanes[1]);
    remainders_by_lane(lanes[0], lanes[1]);
    return hn::Load(d, lanes[0]);
  }
  // The division may have rounded up to a whole number.
  const auto rest = hn::NegMulAdd(hn::Floor(quotient), divisor, hn::Abs(a));
  return hn::CopySign(hn::IfThenElse(rest < hn::Zero(d), rest + divisor, rest), a);
}

template <typename T, bool kFloors, bool kGivesRemainder>
HWY_INLINE VectorOf<T> divide_lanes(VectorOf<T> a, VectorOf<T> b) {
  const hn::ScalableTag<T> d;
  const auto zero = hn::Zero(d);
  if constexpr (!kFloors) return kGivesRemainder ? truncated_remainder<T>(a, b) : hn::CopySign(hn::Trunc(a / b), a / b);
  const auto rest = truncated_remainder<T>(a, b);
  const auto is_above = hn::AndNot(rest == zero, hn::Xor(rest < zero, b < zero));
  if constexpr (kGivesRemainder) return hn::IfThenElse(is_above, rest + b, rest);
  // `floor(a / b)` would be one too many where the division rounds up to a whole number, as 1 / 0.1 does.
  const auto nearly_whole = (a - rest) / b - hn::IfThenElseZero(is_above, hn::Set(d, 1));
  const auto below = hn::Floor(nearly_whole);
  const auto whole = below + hn::IfThenElseZero(nearly_whole - below > hn::Set(d, 0.5), hn::Set(d, 1));
  return hn::IfThenElse(b == zero, a / b, hn::IfThenElse(nearly_whole == zero, hn::CopySign(zero, a / b), whole));
}

template <typename T, bool kFloors, bool kGivesRemainder>
void divide_rows(AnyRow a, AnyRow b, void* y, int64_t count) {
  const hn::ScalableTag<T> d;
  for (int64_t i = 0; i < count; i += kLanesOf<T>) {
    const auto* p = static_cast<const T*>(a.values);
    const auto* q = static_cast<const T*>(b.values);
    const auto dividend = a.repeated ? hn::Set(d, *p) : load_up_to(count - i, p + i);
    const auto divisor = b.repeated ? hn::Set(d, *q) : load_up_to(count - i, q + i);
    const auto is_there = hn::FirstN(d, count - i < kLanesOf<T> ? count - i : kLanesOf<T>);
    store_up_to(count - i,
                divide_lanes<T, kFloors, kGivesRemainder>(dividend, hn::IfThenElse(is_there, divisor, hn::Set(d, 1))),
                static_cast<T*>(y) + i);
  }
}

template <typename T>
constexpr RowKernel kDivisions[2][2] = {{divide_rows<T, false, false>, divide_rows<T, false, true>},
                                        {divide_rows<T, true, false>, divide_rows<T, true, true>}};

}  // namespace

RowKernel float_division_kernel(Element element, bool floors, bool gives_remainder) {
  return (element == Element::Float32 ? kDivisions<float> : kDivisions<double>)[floors][gives_remainder];
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(float_division_kernel);

RowKernel float_division_kernel(Element element, bool floors, bool gives_remainder) {
  return HWY_DYNAMIC_DISPATCH(float_division_kernel)(element, floors, gives_remainder);
}

}  // namespace rush::kernels
#endif
