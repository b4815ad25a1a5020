// Elementary functions on vectors. Highway's own lose NaN and don't overflow to infinity. The polynomials are minimax
// fits unless they say otherwise, and docs/kernels.md has the error bounds.
#if defined(RUSHLIGHT_KERNELS_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUSHLIGHT_KERNELS_MATH_INL_H
#undef RUSHLIGHT_KERNELS_MATH_INL_H
#else
#define RUSHLIGHT_KERNELS_MATH_INL_H
#endif

#include <cmath>
#include <limits>
#include <numbers>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

constexpr int kMantissaBits = 23;

// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
constexpr float kLn2High = 0.693359375f;
constexpr float kLn2Low = std::numbers::ln2 - double{kLn2High};

// Adding this rounds a small number to an integer, and leaves that integer, biased as an exponent, in the lowest bits.
constexpr float kRounder = 0x1.8p23f + 127;

/// `c0 + c1 x + c2 x^2 + ...`
template <typename V, typename... Rest>
HWY_INLINE V polynomial(V x, hn::TFromV<V> c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return hn::Set(hn::DFromV<V>(), c0);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, hn::Set(hn::DFromV<V>(), c0));
  }
}

/// `2^n`, given `n + kRounder` for an integer `n` from -126 to 127. -127 gives zero and 128 gives infinity.
HWY_INLINE Vector power_of_two(Vector rounded) {
  return hn::BitCast(Floats(), hn::ShiftLeft<kMantissaBits>(hn::BitCast(hn::RebindToUnsigned<Floats>(), rounded)));
}

/// `exp(x) = 2^n (1 + excess)`.
struct Exponential {
  Vector rounded;  ///< `n + kRounder`.
  Vector excess;
};

/// `exp(r) - 1` for `|r| <= ln(2) / 2`.
HWY_INLINE Vector excess_of_exp(Vector r) {
  return hn::MulAdd(r * r, polynomial(r, 0.49999997f, 0.16666546f, 0.041667435f, 0.008366259f, 0.0013870646f), r);
}

HWY_INLINE Exponential split_exp(Vector x) {
  const Vector rounded = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), splat(kRounder));
  const Vector n = rounded - splat(kRounder);
  const Vector r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));
  return {rounded, excess_of_exp(r)};
}

HWY_INLINE Vector exp(Vector x) {
  const auto [rounded, excess] = split_exp(clamp(x, splat(-104.0f), splat(89.0f)));
#if HWY_TARGET == HWY_AVX3
  return Vector{_mm512_maskz_scalef_ps(0xffff, (excess + splat(1.0f)).raw, (rounded - splat(kRounder)).raw)};
#else
  // 2^n may be out of range where the result isn't, so it is applied in two halves.
  const Vector half = hn::MulAdd(rounded - splat(kRounder), splat(0.5f), splat(kRounder));
  const Vector scale = power_of_two(half);
  return hn::MulAdd(excess, scale, scale) * power_of_two(rounded - half + splat(kRounder));
#endif
}

/// `2^(n + r)` to within a few ulp, given `n + kRounder` and a fraction `r` from -1/2 to 1/2.
HWY_INLINE Vector rough_exp2(Vector rounded, Vector r) {
  return polynomial(r, 1.0f, 0.693147f, 0.24022247f, 0.055507112f, 0.009671294f, 0.0013269406f) * power_of_two(rounded);
}

/// `exp(x)` for `x <= 0`, as a term of a sum that also holds a 1. The small ones are less exact, and the least are
/// zero.
HWY_INLINE Vector exp_of_negative(Vector x) {
  const Vector log2e = splat(std::numbers::log2e_v<float>);
  x = at_least(x, splat(-88.0f));
  const Vector rounded = hn::MulAdd(x, log2e, splat(kRounder));
  return rough_exp2(rounded, hn::MulAdd(x, log2e, splat(kRounder) - rounded));
}

/// `exp(x) - 1` for `x <= 88`.
HWY_INLINE Vector expm1(Vector x) {
  const auto [rounded, excess] = split_exp(at_least(x, splat(-20.0f)));
  const Vector scale = power_of_two(rounded);
  return hn::MulAdd(excess, scale, scale - splat(1.0f));
}

/// `1 + exp(-x)`. Some networks spend much of their time here, so it has its own polynomial, which is a term shorter.
HWY_INLINE Vector logistic_denominator(Vector x) {
  if constexpr (!HWY_NATIVE_FMA) return exp(hn::Neg(x)) + splat(1.0f);  // The short one would round too often.
  x = clamp(x, splat(-89.0f), splat(20.0f));
  // exp(-x) = 2^(n - 1) * 2 exp(-r). With half the power, n = 128 overflows only if the result does.
  const Vector rounded = hn::NegMulAdd(x, splat(std::numbers::log2e_v<float>), splat(kRounder - 1));
  const Vector n = rounded - splat(kRounder - 1);
  const Vector r = hn::MulAdd(n, splat(kLn2Low), hn::MulAdd(n, splat(kLn2High), x));
  const Vector twice = polynomial(r, 2.0f, -1.9999994f, 0.99998295f, -0.333353f, 0.083796315f, -0.016578967f);
  return hn::MulAdd(twice, power_of_two(rounded), splat(1.0f));
}

HWY_INLINE Vector sigmoid(Vector x) { return splat(1.0f) / logistic_denominator(x); }
HWY_INLINE Vector silu(Vector x) { return x / logistic_denominator(x); }

HWY_INLINE Vector tanh(Vector x) {
  const Vector e = expm1(hn::Abs(x) * splat(-2.0f));
  return hn::CopySign(e / (e + splat(2.0f)), x);
}

HWY_INLINE Vector log(Vector x) {
  const auto denormal = x < splat(std::numeric_limits<float>::min());
  const auto bits = hn::BitCast(Integers(), hn::IfThenElse(denormal, hn::Abs(x) * splat(0x1p23f), x));
  // x = 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  const auto root_half = hn::BitCast(Integers(), splat(std::numbers::sqrt2_v<float> / 2));
  const auto exponent = hn::ShiftRight<kMantissaBits>(bits - root_half);
  const Vector n = hn::ConvertTo(Floats(), exponent) - hn::IfThenElseZero(denormal, splat(23.0f));
  const Vector f = hn::BitCast(Floats(), bits - hn::ShiftLeft<kMantissaBits>(exponent)) - splat(1.0f);
  // log(1 + f) = 2 atanh(s), by Taylor's series. Writing its first term 2s as f - s f hides the division's rounding.
  const Vector s = f / (f + splat(2.0f));
  const Vector z = s * s;
  const Vector rest = hn::NegMulAdd(z, polynomial(z, 2.0f / 3, 2.0f / 5, 2.0f / 7, 2.0f / 9), f);
  Vector y = hn::MulAdd(n, splat(kLn2High), hn::MulAdd(n, splat(kLn2Low), hn::NegMulAdd(s, rest, f)));
  y = hn::IfThenElse(x < splat(kInfinity), y, x);
  y = hn::IfThenElse(x == zeros(), splat(-kInfinity), y);
  return hn::IfThenElse(x < zeros(), splat(kNaN), y);
}

/// `log(1 + exp(x))`, as `max(x, 0) + 2 atanh(s)` for `s = e / (e + 2)` and `e = exp(-|x|)`, by Taylor's series.
HWY_INLINE Vector softplus(Vector x) {
  const auto [rounded, excess] = split_exp(at_least(hn::Neg(hn::Abs(x)), splat(-88.0f)));  // The least give zero.
  const Vector e = hn::MulAdd(excess, power_of_two(rounded), power_of_two(rounded));
  const Vector s = e / (e + splat(2.0f));
  const Vector z = s * s;
  const Vector series = polynomial(z, 2.0f / 3, 2.0f / 5, 2.0f / 7, 2.0f / 9, 2.0f / 11, 2.0f / 13);
  return at_least(x, zeros()) + hn::NegMulAdd(s, hn::NegMulAdd(z, series, e), e);
}

/// With `e = exp(x)` and `n = e (e + 2)`, `tanh(log(1 + e))` is `n / (n + 2)`, which is 1 from x = 20 on.
HWY_INLINE Vector mish(Vector x) {
  const Vector e = exp(at_most(x, splat(20.0f)));
  const Vector n = e * (e + splat(2.0f));
  return x * (n / (n + splat(2.0f)));
}

// Beyond this, and without fused multiply-adds, three parts of pi are too few to find an angle's remainder.
constexpr float kLargestAngle = HWY_NATIVE_FMA ? 0x1p16f : 0;

/// `(-1)^k sin(x - n pi)`, given `k + kRounder - 1` for an integer `k`. The remainder lies within a right angle.
HWY_INLINE Vector signed_sine(Vector x, Vector n, Vector rounded) {
  Vector r = hn::NegMulAdd(n, splat(0x1.921fb6p1f), x);
  r = hn::NegMulAdd(n, splat(-0x1.777a5cp-24f), r);
  r = hn::NegMulAdd(n, splat(-0x1.ee59dap-49f), r);
  const Vector z = r * r;
  const Vector sine = hn::MulAdd(r, z * polynomial(z, -0.1666666f, 0.008333061f, -0.00019809218f, 2.6048822e-06f), r);
  return hn::Xor(sine, hn::BitCast(Floats(), hn::ShiftLeft<31>(hn::BitCast(hn::RebindToUnsigned<Floats>(), rounded))));
}

/// `y`, with `function` from the C library in the lanes where `x` is too large an angle.
HWY_INLINE Vector mend_large_angles(Vector x, Vector y, float (*function)(float)) {
  if (HWY_LIKELY(hn::AllTrue(Floats(), hn::Abs(x) < splat(kLargestAngle)))) return y;
  float angles[kLanes];
  float results[kLanes];
  store(x, angles);
  store(y, results);
  for (int i = 0; i < kLanes; ++i) {
    if (std::abs(angles[i]) >= kLargestAngle) results[i] = function(angles[i]);
  }
  return load(results);
}

HWY_INLINE Vector sin(Vector x) {
  const Vector a = hn::Abs(x);
  const Vector rounded = hn::MulAdd(a, splat(std::numbers::inv_pi_v<float>), splat(kRounder - 1));
  const Vector sine = signed_sine(a, rounded - splat(kRounder - 1), rounded);
  return mend_large_angles(x, hn::Xor(sine, hn::Xor(a, x)), sinf);
}

HWY_INLINE Vector cos(Vector x) {
  const Vector a = hn::Abs(x);
  const Vector rounded = hn::MulAdd(a, splat(std::numbers::inv_pi_v<float>), splat(0.5f)) + splat(kRounder - 1);
  return mend_large_angles(x, signed_sine(a, rounded - splat(kRounder - 1) - splat(0.5f), rounded), cosf);
}

/// The chance that a standard normal variable exceeds `a >= 0`, to within 1e-7. Its logarithm is nearly a parabola.
HWY_INLINE Vector normal_tail(Vector a) {
  const Vector log2_tail = polynomial(a, -1.0f, -1.1511105f, -0.45914862f, -0.052708566f, 0.0074028373f,
                                      -0.00041207342f, -6.960636e-05f, 1.4953225e-05f, -8.48031e-07f);
  const Vector rounded = log2_tail + splat(kRounder);
  return hn::IfThenElseZero(a < splat(6.0f), rough_exp2(rounded, log2_tail - (rounded - splat(kRounder))));
}

HWY_INLINE Vector erf(Vector x) {
  const Vector a = hn::Abs(x);
  const Vector excess = polynomial(x * x, 0.12837917f, -0.3761263f, 0.11283618f, -0.026855126f, 0.005190734f,
                                   -0.00080307614f, 7.920368e-05f);
  const Vector far = hn::NegMulAdd(splat(2.0f), normal_tail(a * splat(std::numbers::sqrt2_v<float>)), splat(1.0f));
  return hn::IfThenElse(a > splat(1.0f), hn::CopySign(far, x), hn::MulAdd(x, excess, x));
}

HWY_INLINE Vector gelu(Vector x) {
  const Vector tail = normal_tail(hn::Abs(x));
  return x * hn::IfNegativeThenElse(x, tail, splat(1.0f) - tail);
}

/// `x (1 + tanh(u)) / 2`, which is `x sigmoid(2u)`, for `u = sqrt(2 / pi) (x + 0.044715 x^3)`.
HWY_INLINE Vector gelu_tanh(Vector x) {
  constexpr float kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x / logistic_denominator(x * polynomial(x * x, kSlope, kSlope * 0.044715f));
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
