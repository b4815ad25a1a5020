#include "kernels/arithmetic_float64.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/arithmetic_float64.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

using Doubles = hn::ScalableTag<double>;
using Wide = hn::Vec<Doubles>;

constexpr int64_t kDoubleLanes = hn::MaxLanes(Doubles());

HWY_INLINE Wide all(double value) { return hn::Set(Doubles(), value); }

template <typename Function>
HWY_NOINLINE void zip(float64::Row a, float64::Row b, double* y, int64_t count, Function function) {
  if (count == 0) return;
  const auto run = [&](const auto& first, const auto& second) {
    int64_t i = 0;
    for (const Doubles d; i + kDoubleLanes <= count; i += kDoubleLanes)
      hn::StoreU(function(first(d, i), second(d, i)), d, y + i);
    for (const hn::CappedTag<double, 1> d; i < count; ++i) hn::StoreU(function(first(d, i), second(d, i)), d, y + i);
  };
  const auto each = [](const double* values) {
    return [values](auto d, int64_t i) { return hn::LoadU(d, values + i); };
  };
  const auto one = [](double value) { return [value](auto d, int64_t) { return hn::Set(d, value); }; };
  if (a.repeated) return b.repeated ? run(one(*a.values), one(*b.values)) : run(one(*a.values), each(b.values));
  b.repeated ? run(each(a.values), one(*b.values)) : run(each(a.values), each(b.values));
}

/// `first + x (second + x (...))`
template <typename... Rest>
HWY_INLINE Wide horner(Wide x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return all(first);
  } else {
    return hn::MulAdd(horner(x, rest...), x, all(first));
  }
}

/// To about 1e-12, for a positive, finite float32. With `x = 2^n m`, `log(m) = 2 atanh((m - 1) / (m + 1))`.
HWY_INLINE Wide rough_log2(Wide x) {
  constexpr int kFraction = 52;
  const hn::RebindToUnsigned<Doubles> words;
  const auto bits = hn::BitCast(words, x);
  const auto one = hn::BitCast(words, all(1));
  const auto biased = hn::ShiftRight<kFraction>(bits + one - hn::BitCast(words, all(std::numbers::sqrt2 / 2)));
  const Wide n = hn::BitCast(Doubles(), biased + hn::BitCast(words, all(0x1p52))) - all(0x1p52 + 1023);
  const Wide m = hn::BitCast(Doubles(), bits + one - hn::ShiftLeft<kFraction>(biased));
  const Wide s = (m - all(1)) / (m + all(1));
  return hn::MulAdd(s * all(2 * std::numbers::log2e),
                    horner(s * s, 1, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11, 1.0 / 13), n);
}

/// To about 1e-10, for `|x| < 1000`, by Taylor's series.
HWY_INLINE Wide rough_exp2(Wide x) {
  const Wide rounder = all(0x1.8p52 + 1023);
  const Wide rounded = x + rounder;
  const Wide r = (x - (rounded - rounder)) * all(std::numbers::ln2);
  const Wide power = hn::BitCast(Doubles(), hn::ShiftLeft<52>(hn::BitCast(hn::RebindToUnsigned<Doubles>(), rounded)));
  return horner(r, 1, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320) * power;
}

}  // namespace

void binary64(Binary function, float64::Row a, float64::Row b, double* y, int64_t count) {
  if (function == Binary::Add) return zip(a, b, y, count, [](auto u, auto v) { return u + v; });
  if (function == Binary::Subtract) return zip(a, b, y, count, [](auto u, auto v) { return u - v; });
  if (function == Binary::Multiply) return zip(a, b, y, count, [](auto u, auto v) { return u * v; });
  zip(a, b, y, count, [](auto u, auto v) { return u / v; });
}

/// The logarithms and the powers are taken in two loops, whose chains of instructions are short enough to overlap.
void power(Row base, Row exponent, float* y, int64_t count) {
  constexpr int64_t kChunk = 256;
  constexpr double kMostExponent = 127;  // Other results, and NaN, are left to the C library.
  const Doubles d;
  const hn::Rebind<float, Doubles> narrow;
  const auto exactly = [&](int64_t i) {
    y[i] = std::pow(base.values[base.repeated ? 0 : i], exponent.values[exponent.repeated ? 0 : i]);
  };
  const auto at = [&](Row row, int64_t i) {
    return row.repeated ? all(*row.values) : hn::PromoteTo(d, hn::LoadU(narrow, row.values + i));
  };
  for (int64_t start = 0; start < count; start += kChunk) {
    const int64_t length = std::min(kChunk, count - start);
    HWY_ALIGN double logarithms[kChunk];
    float tails[2][kDoubleLanes] = {};
    const int64_t whole = length / kDoubleLanes * kDoubleLanes;
    const auto logarithm = [&](Wide x, Wide factor) {
      return hn::IfThenElse(hn::And(x > all(0), x < all(kInfinity)), rough_log2(x) * factor, all(kInfinity));
    };
    for (int64_t i = 0; i < whole; i += kDoubleLanes)
      hn::Store(logarithm(at(base, start + i), at(exponent, start + i)), d, logarithms + i);
    if (whole < length) {
      for (int64_t i = whole; i < length; ++i) {
        tails[0][i - whole] = base.values[base.repeated ? 0 : start + i];
        tails[1][i - whole] = exponent.values[exponent.repeated ? 0 : start + i];
      }
      hn::Store(logarithm(at({tails[0]}, 0), at({tails[1]}, 0)), d, logarithms + whole);
    }
    HWY_ALIGN float powers[kChunk];
    bool is_ordinary = true;
    for (int64_t i = 0; i < length; i += kDoubleLanes) {
      const Wide x = hn::Load(d, logarithms + i);
      const auto in_range = hn::Abs(x) < all(kMostExponent);
      is_ordinary &= hn::AllTrue(d, in_range);
      hn::StoreU(hn::DemoteTo(narrow, rough_exp2(hn::IfThenElseZero(in_range, x))), narrow, powers + i);
    }
    std::copy_n(powers, length, y + start);
    for (int64_t i = 0; i < length && !is_ordinary; ++i) {
      if (!(std::abs(logarithms[i]) < kMostExponent)) exactly(start + i);
    }
  }
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(binary64);
HWY_EXPORT(power);

void float64::binary(Binary function, Row a, Row b, double* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(binary64)(function, a, b, y, count);
}

void float64::power(kernels::Row base, kernels::Row exponent, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(power)(base, exponent, y, count);
}

}  // namespace rush::kernels
#endif
