#include "kernels/arithmetic_float64.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "base/integers.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/arithmetic_float64.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"
#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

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

/// `x = 2^exponent mantissa`, where the mantissa is within a factor of `sqrt(2)` of 1.
struct Normalised {
  Wide exponent;
  Wide mantissa;
};

/// For a positive, normal number.
HWY_INLINE Normalised normalise(Wide x) {
  constexpr int kFraction = 52;
  const hn::RebindToUnsigned<Doubles> words;
  const auto bits = hn::BitCast(words, x);
  const auto one = hn::BitCast(words, all(1));
  const auto biased = hn::ShiftRight<kFraction>(bits + one - hn::BitCast(words, all(std::numbers::sqrt2 / 2)));
  return {hn::BitCast(Doubles(), biased + hn::BitCast(words, all(0x1p52))) - all(0x1p52 + 1023),
          hn::BitCast(Doubles(), bits + one - hn::ShiftLeft<kFraction>(biased))};
}

/// To about 1e-12, for a positive, finite float32. With `x = 2^n m`, `log(m) = 2 atanh((m - 1) / (m + 1))`.
HWY_INLINE Wide rough_log2(Wide x) {
  const auto [n, m] = normalise(x);
  const Wide s = (m - all(1)) / (m + all(1));
  return hn::MulAdd(s * all(2 * std::numbers::log2e),
                    polynomial(s * s, 1, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11, 1.0 / 13), n);
}

/// To about 1e-10, for `|x| < 1000`, by Taylor's series.
HWY_INLINE Wide rough_exp2(Wide x) {
  const Wide rounder = all(0x1.8p52 + 1023);
  const Wide rounded = x + rounder;
  const Wide r = (x - (rounded - rounder)) * all(std::numbers::ln2);
  const Wide power = hn::BitCast(Doubles(), hn::ShiftLeft<52>(hn::BitCast(hn::RebindToUnsigned<Doubles>(), rounded)));
  return polynomial(r, 1, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320) * power;
}

#if HWY_NATIVE_FMA
/// An unevaluated sum, which has about twice the digits of a double.
struct Pair {
  Wide high;
  Wide low;
};

// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
constexpr double kWideLn2High = 0x1.62e42feep-1;
constexpr double kWideLn2Low = 0x1.a39ef35793c76p-33;

/// For `|a| >= |b|`, or `a == 0`.
HWY_INLINE Pair exact_sum(Wide a, Wide b) {
  const Wide sum = a + b;
  return {sum, (a - sum) + b};
}

HWY_INLINE Pair exact_product(Wide a, Wide b) {
  const Wide product = a * b;
  return {product, hn::MulSub(a, b, product)};
}

/// To about 2^-63 of the result, for a positive, normal number. The series is that of `rough_log2`, with its first two
/// terms in pairs.
HWY_INLINE Pair precise_log(Wide x) {
  const auto [n, m] = normalise(x);
  const Wide excess = m - all(1);
  const Wide reciprocal = all(1) / (m + all(1));
  const Wide s = excess * reciprocal;
  const Wide s_low = hn::NegMulAdd(s, excess, hn::NegMulAdd(s, all(2), excess)) * reciprocal;

  const Pair square = exact_product(s, s);
  const Pair cube = exact_product(square.high, s);
  constexpr double kTwoThirdsLow = 0x1.5555555555555p-55;
  const Pair second = exact_product(cube.high, all(2.0 / 3));
  const Wide z = square.high;
  const Wide later = polynomial(z, kTwoThirdsLow, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13, 2.0 / 15, 2.0 / 17,
                                2.0 / 19, 2.0 / 21, 2.0 / 23, 2.0 / 25);
  // What the low part of `s` adds is that times the series' derivative.
  Wide low = hn::MulAdd(s_low, polynomial(z, 2, 2, 2), second.low);
  low = hn::MulAdd(hn::MulAdd(square.low, s, cube.low), all(2.0 / 3), low);

  const Pair first = exact_sum(n * all(kWideLn2High), s + s);
  const Pair both = exact_sum(first.high, second.high);
  low = hn::MulAdd(n, all(kWideLn2Low), low + first.low + both.low);
  return exact_sum(both.high, hn::MulAdd(cube.high, later, low));
}

/// For a result that is a normal number. Only the last addition rounds by much, so a result that a double can hold is
/// exact.
HWY_INLINE Wide precise_exp(Pair x) {
  const Wide rounder = all(0x1.8p52 + 1023);
  const Wide rounded = hn::MulAdd(x.high, all(std::numbers::log2e), rounder);
  const Wide n = rounded - rounder;
  const Pair rest = exact_sum(hn::NegMulAdd(n, all(kWideLn2High), x.high), hn::NegMulAdd(n, all(kWideLn2Low), x.low));
  const Wide r = rest.high;
  const Wide later =
      polynomial(r, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320, 1.0 / 362880,
                 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800, 1.0 / 87178291200);
  const Pair first = exact_sum(all(1), r);
  const Wide power = hn::BitCast(Doubles(), hn::ShiftLeft<52>(hn::BitCast(hn::RebindToUnsigned<Doubles>(), rounded)));
  return (first.high + hn::MulAdd(r * r, later, hn::MulAdd(rest.low, first.high, first.low))) * power;
}

/// Two vectors at a time, whose long chains of instructions then overlap.
RUSHLIGHT_INTERLEAVE void precise_logs(const double* x, const double* factors, double* high, double* low,
                                       int64_t count) {
  const Doubles d;
  const auto scaled_log = [&](int64_t i) {
    const Wide size = hn::Abs(hn::Load(d, x + i));
    const Wide factor = hn::Load(d, factors + i);
    const Pair logarithm = precise_log(size);
    const Pair product = exact_product(logarithm.high, factor);
    const auto is_normal =
        hn::And(size >= all(std::numeric_limits<double>::min()), size <= all(std::numeric_limits<double>::max()));
    return Pair{hn::IfThenElse(is_normal, product.high, all(kInfinity)),
                hn::MulAdd(logarithm.low, factor, product.low)};
  };
  for (int64_t i = 0; i < count; i += 2 * kDoubleLanes) {
    const Pair pairs[] = {scaled_log(i), scaled_log(i + kDoubleLanes)};
    RUSHLIGHT_UNROLL
    for (int v = 0; v < 2; ++v) {
      hn::Store(pairs[v].high, d, high + i + v * kDoubleLanes);
      hn::Store(pairs[v].low, d, low + i + v * kDoubleLanes);
    }
  }
}
#endif

}  // namespace

void power64(float64::Row base, float64::Row exponent, double* y, int64_t count) {
#if HWY_NATIVE_FMA
  constexpr int64_t kChunk = 128;
  constexpr double kMostLogarithm = 708;  // Other results, and NaN, are left to the C library.
  const Doubles d;
  HWY_ALIGN double bases[kChunk];
  HWY_ALIGN double exponents[kChunk];
  HWY_ALIGN double high[kChunk];
  HWY_ALIGN double low[kChunk];
  for (int64_t start = 0; start < count; start += kChunk) {
    const int64_t length = std::min(kChunk, count - start);
    const auto at = [&](float64::Row row, int64_t i) {
      return row.repeated || i >= length ? all(*row.values) : load_up_to(length - i, row.values + start + i);
    };
    for (int64_t i = 0; i < round_up(length, 2 * kDoubleLanes); i += kDoubleLanes) {
      hn::Store(at(base, i), d, bases + i);
      hn::Store(at(exponent, i), d, exponents + i);
    }
    precise_logs(bases, exponents, high, low, length);
    bool is_ordinary = true;
    for (int64_t i = 0; i < length; i += kDoubleLanes) {
      const Pair logarithm{hn::Load(d, high + i), hn::Load(d, low + i)};
      const Wide n = hn::Load(d, exponents + i);
      const auto is_negative = hn::Load(d, bases + i) < all(0);
      const auto is_odd = hn::Floor(n * all(0.5)) != n * all(0.5);
      const auto is_known =
          hn::AndNot(hn::And(is_negative, hn::Floor(n) != n), hn::Abs(logarithm.high) < all(kMostLogarithm));
      const Wide size = precise_exp(logarithm);
      is_ordinary &= hn::AllTrue(d, is_known);
      const Wide result = hn::IfThenElse(hn::And(is_negative, is_odd), hn::Neg(size), size);
      store_up_to(length - i, hn::IfThenElseZero(is_known, result), y + start + i);
    }
    for (int64_t i = 0; i < length && !is_ordinary; ++i) {
      if (y[start + i] == 0) y[start + i] = std::pow(bases[i], exponents[i]);
    }
  }
#else
  // The pairs need fused multiply-adds.
  for (int64_t i = 0; i < count; ++i)
    y[i] = std::pow(base.values[base.repeated ? 0 : i], exponent.values[exponent.repeated ? 0 : i]);
#endif
}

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

void compare64(float64::Comparison comparison, float64::Row a, float64::Row b, bool* y, int64_t count) {
  const auto run = [=](auto d, int64_t begin, int64_t end) {
    const hn::Rebind<int32_t, decltype(d)> words;
    const hn::Rebind<uint8_t, decltype(d)> bytes;
    const auto less = hn::Set(d, comparison.if_less), equal = hn::Set(d, comparison.if_equal);
    const auto greater = hn::Set(d, comparison.if_greater), unordered = hn::Set(d, comparison.if_unordered);
    for (int64_t i = begin; i < end; i += hn::Lanes(d)) {
      const auto p = a.repeated ? hn::Set(d, *a.values) : hn::LoadU(d, a.values + i);
      const auto q = b.repeated ? hn::Set(d, *b.values) : hn::LoadU(d, b.values + i);
      const auto truth =
          hn::IfThenElse(p < q, less, hn::IfThenElse(p == q, equal, hn::IfThenElse(p > q, greater, unordered)));
      hn::StoreU(hn::DemoteTo(bytes, hn::DemoteTo(words, truth)), bytes, reinterpret_cast<uint8_t*>(y) + i);
    }
  };
  const int64_t in_vectors = count - count % kDoubleLanes;
  run(Doubles(), 0, in_vectors);
  run(hn::CappedTag<double, 1>(), in_vectors, count);
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(binary64);
HWY_EXPORT(compare64);
HWY_EXPORT(power);
HWY_EXPORT(power64);

void float64::binary(Binary function, Row a, Row b, double* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(binary64)(function, a, b, y, count);
}

void float64::compare(Comparison comparison, Row a, Row b, bool* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(compare64)(comparison, a, b, y, count);
}

void float64::power(kernels::Row base, kernels::Row exponent, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(power)(base, exponent, y, count);
}

void float64::power(Row base, Row exponent, double* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(power64)(base, exponent, y, count);
}

}  // namespace rush::kernels
#endif
