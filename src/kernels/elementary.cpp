#include "kernels/elementary.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementary.cpp"
#include <hwy/foreach_target.h>

#include "kernels/math-inl.h"

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

template <typename T>
struct Functions {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  using Mask = hn::Mask<D>;

  static constexpr D d{};
  static constexpr int64_t kCount = hn::MaxLanes(d);
  static constexpr bool kIsFloat = sizeof(T) == sizeof(float);
  static constexpr T kLeast = std::numeric_limits<T>::min();
  static constexpr T kMost = std::numeric_limits<T>::max();
  static constexpr T kBelowOne = 1 - std::numeric_limits<T>::epsilon();
  /// Up to this, neither `exp(x)` nor `exp(-x)` leaves the normal numbers.
  static constexpr T kMostExponent = kIsFloat ? 87 : 706;
  /// The most that Highway's sine and cosine take. It has no exact remainder of an angle without fused multiply-adds.
  static constexpr T kMostAngle = HWY_NATIVE_FMA ? 39000 : 0;
  /// Its square is still finite.
  static constexpr T kMostRoot = kIsFloat ? 0x1p63 : 0x1p511;

  static HWY_INLINE V all(T value) { return hn::Set(d, value); }

  /// `c0 + c1 x + c2 x^2 + ...`, as two chains in `x^2` that can run side by side.
  template <size_t N>
  static HWY_INLINE V series(V x, const double (&c)[N]) {
    const V square = x * x;
    V sums[] = {all(c[N - 1 - (N - 1) % 2]), all(c[N - 1 - N % 2])};
    RUSHLIGHT_UNROLL
    for (int i = N - 3; i >= 0; --i) sums[i % 2] = hn::MulAdd(sums[i % 2], square, all(c[i]));
    return hn::MulAdd(sums[1], x, sums[0]);
  }

  /// Adding this rounds a small number to an integer, and leaves that integer, biased as an exponent, in the lowest
  /// bits.
  static constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  static constexpr T kRounding = T(1.5) * (uint64_t{1} << kFractionBits) + (std::numeric_limits<T>::max_exponent - 1);

  static HWY_INLINE V two_to_the(V rounded) {
    return hn::BitCast(d, hn::ShiftLeft<kFractionBits>(hn::BitCast(hn::RebindToUnsigned<D>(), rounded)));
  }

  /// `exp(r) - 1` for `|r| <= ln(2) / 2`.
  static HWY_INLINE V excess_of(V r) {
    if constexpr (kIsFloat) {
      return excess_of_exp(r);
    } else {
      return hn::MulAdd(
          r * r,
          series(r, {0.5, 0.1666666666666667, 0.04166666666666667, 0.00833333333332612, 0.0013888888888883737,
                     0.00019841269874873975, 2.480158732558584e-05, 2.755725533255441e-06, 2.7557273594799413e-07,
                     2.510524515390137e-08, 2.0914707069612355e-09}),
          r);
    }
  }

  /// `exp(x) + shift`, for `|x| <= kMostExponent`. The shift is 0 or -1.
  static HWY_INLINE V exp_of(V x, T shift = 0) {
    // ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
    constexpr T kHigh = kIsFloat ? kLn2High : 0x1.62e42feep-1;
    constexpr T kLow = kIsFloat ? kLn2Low : 0x1.a39ef35793c76p-33;
    const V rounded = hn::MulAdd(x, all(std::numbers::log2e_v<T>), all(kRounding));
    const V n = rounded - all(kRounding);
    const V power = two_to_the(rounded);
    return hn::MulAdd(excess_of(hn::NegMulAdd(n, all(kLow), hn::NegMulAdd(n, all(kHigh), x))), power,
                      shift == 0 ? power : power + all(shift));
  }

  static HWY_INLINE V erf_of(V x) {
    if constexpr (kIsFloat) {
      return erf(x);
    } else {
      const V a = hn::Min(hn::Abs(x), all(6));
      const V near =
          hn::MulAdd(a,
                     series(a * a, {0.12837916709551256, -0.37612638903183543, 0.11283791670945006,
                                    -0.02686617064323777, 0.0052239776071164225, -0.0008548325975389692,
                                    0.00012055294904839707, -1.492473690741966e-05, 1.6447424703317362e-06,
                                    -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10}),
                     a);
      if (hn::AllTrue(d, a <= all(1))) return hn::CopySign(near, x);
      // `erfc(a) exp(a^2)` is nearly a polynomial in this quotient.
      const V scaled =
          series((a - all(2.5)) / (a + all(2.5)),
                 {0.2108063640611436, -0.37173673394897294, 0.2517131932174488, -0.12503305237891782,
                  0.03992253907546523, -0.003993701160123029, -0.0026423659518134547, 0.0008759152875774328,
                  0.0002283799633257643, -0.00012887483134837842, -3.4175718896856294e-05, 1.8596747731144528e-05,
                  7.499735050763299e-06, -2.2328516517555215e-06, -1.587633893127344e-06});
      return hn::CopySign(hn::IfThenElse(a <= all(1), near, hn::NegMulAdd(scaled, exp_of(hn::Neg(a * a)), all(1))), x);
    }
  }

  static HWY_INLINE V log_of(V x) {
    if constexpr (kIsFloat) {
      return log(x);
    } else {
      return hn::Log(d, x);
    }
  }
  static HWY_INLINE V sin_of(V x) {
    if constexpr (kIsFloat) {
      return sin(x);
    } else {
      return hn::IfThenElse(x == all(0), x, hn::Sin(d, x));  // Highway's drops the sign of a zero.
    }
  }
  static HWY_INLINE V cos_of(V x) {
    if constexpr (kIsFloat) {
      return cos(x);
    } else {
      return hn::Cos(d, x);
    }
  }

  /// The second term makes up for the rounding of `1 + x`.
  static HWY_INLINE V log1p_of(V x) {
    const V sum = x + all(1);
    return hn::CopySign(log_of(sum) + (x - (sum - all(1))) / sum, x);
  }

  /// The fraction of `x` goes through the exponential, and its whole part straight into the exponent's bits.
  static HWY_INLINE V exp2_of(V x) {
    const V rounded = x + all(kRounding);
    const V power = two_to_the(rounded);
    return hn::MulAdd(excess_of((x - (rounded - all(kRounding))) * all(std::numbers::ln2_v<T>)), power, power);
  }

  /// With `e = exp(x)` and `n = e (e + 2)`, `tanh(log(1 + e))` is `n / (n + 2)`, which is 1 from x = 20 on.
  static HWY_INLINE V mish_of(V x) {
    const V e = exp_of(hn::Min(x, all(20)));
    const V n = e * (e + all(2));
    return x * (n / (n + all(2)));
  }

  /// Where C++ emulates the lanes, converting a NaN or a huge number to an integer would be undefined.
  static HWY_INLINE V harmless(V x, Mask ordinary) {
    constexpr bool kIsEmulated = (HWY_TARGET & (HWY_EMU128 | HWY_SCALAR)) != 0;
    return kIsEmulated ? hn::IfThenElse(ordinary, x, all(1)) : x;
  }

  /// The test of a function that has no exceptions.
  struct Everywhere {
    HWY_INLINE Mask operator()(V /*x*/) const { return hn::FirstN(d, kCount); }
  };

  /// `y = vector(x...)` in the lanes where `is_ordinary(x...)`, and `exact(x...)` in the others, for whole vectors.
  template <typename Test, typename Vector, typename Exact, typename... Arrays>
  static RUSHLIGHT_INTERLEAVE void map_vectors(T* y, int64_t count, Test is_ordinary, Vector vector, Exact exact,
                                               const Arrays*... x) {
    for (int64_t i = 0; i < count; i += kCount) {
      // The inner loop calls nothing, so its constants stay in registers.
      V results;
      Mask ordinary;
      for (;; i += kCount) {
        if (i == count) return;
        ordinary = is_ordinary(hn::LoadU(d, x + i)...);
        results = vector(harmless(hn::LoadU(d, x + i), ordinary)...);
        if (!std::is_same_v<Test, Everywhere> && HWY_UNLIKELY(!hn::AllTrue(d, ordinary))) break;
        hn::StoreU(results, d, y + i);
      }
      HWY_ALIGN T lanes[kCount];
      HWY_ALIGN T flags[kCount];
      hn::Store(results, d, lanes);
      hn::Store(hn::IfThenElseZero(ordinary, all(1)), d, flags);
      for (int64_t j = 0; j < kCount; ++j) y[i + j] = flags[j] != 0 ? lanes[j] : exact(x[i + j]...);
    }
  }

  /// The same for any count. The last vector is filled up with copies.
  template <typename Test, typename Vector, typename Exact, typename... Arrays>
  static HWY_INLINE void map(T* y, int64_t count, Test is_ordinary, Vector vector, Exact exact, const Arrays*... x) {
    const int64_t whole = count / kCount * kCount;
    map_vectors(y, whole, is_ordinary, vector, exact, x...);
    if (whole == count) return;
    T results[kCount];
    map_vectors(results, kCount, is_ordinary, vector, exact, filled_up(x + whole, count - whole).data()...);
    std::copy_n(results, count - whole, y + whole);
  }

  static HWY_NOINLINE std::array<T, kCount> filled_up(const T* x, int64_t count) {
    std::array<T, kCount> lanes;
    for (int64_t j = 0; j < kCount; ++j) lanes[j] = x[std::min(j, count - 1)];
    return lanes;
  }

  static void elementary(Elementary function, T (*exact)(T), const T* x, T* y, int64_t count) {
    const auto between = [&](T low, T high, auto vector) {
      map(y, count, [=](V v) { return hn::And(v >= all(low), v <= all(high)); }, vector, exact, x);
    };
    const auto within = [&](T limit, auto vector) { between(-limit, limit, vector); };
    // Processors with fused multiply-adds also round any value in one instruction.
    const auto rounding = [&](auto vector) {
      if constexpr (HWY_NATIVE_FMA) {
        map(y, count, Everywhere(), vector, exact, x);
      } else {
        within(kMost, vector);
      }
    };
    switch (function) {
      case Elementary::Sqrt:
        return between(0, kMost, [](V v) { return hn::Sqrt(v); });
      case Elementary::Rsqrt:
        return between(0, kMost, [](V v) { return all(1) / hn::Sqrt(v); });
      case Elementary::Exp:
        return within(kMostExponent, [](V v) { return exp_of(v); });
      case Elementary::Exp2:
        return within(1 - std::numeric_limits<T>::min_exponent, [](V v) { return exp2_of(v); });
      case Elementary::Expm1:
        return within(kMostExponent, [](V v) { return hn::CopySign(exp_of(v, -1), v); });
      case Elementary::Log:
        return between(kLeast, kMost, [](V v) { return log_of(v); });
      case Elementary::Log2:
        return between(kLeast, kMost, [](V v) { return log2_of(v); });
      case Elementary::Log10:
        return between(kLeast, kMost, [](V v) { return log10_of(v); });
      case Elementary::Log1p:
        return between(-kBelowOne, kMost, [](V v) { return log1p_of(v); });
      case Elementary::Sin:
        return within(kMostAngle, [](V v) { return sin_of(v); });
      case Elementary::Cos:
        return within(kMostAngle, [](V v) { return cos_of(v); });
      case Elementary::Tan:
        return within(kMostAngle, [](V v) { return sin_of(v) / cos_of(v); });
      case Elementary::Asin:
        return within(1, [](V v) { return hn::Asin(d, v); });
      case Elementary::Acos:
        return within(1, [](V v) { return hn::Acos(d, v); });
      case Elementary::Atan:
        return within(kMost, [](V v) { return hn::Atan(d, v); });
      case Elementary::Sinh:
        return within(kMostExponent, [](V v) { return hn::Sinh(d, v); });
      case Elementary::Cosh:
        return within(kMostExponent, [](V v) {
          const V e = exp_of(hn::Abs(v));
          return (e + all(1) / e) * all(0.5);
        });
      case Elementary::Tanh:
        return within(kMost, [](V v) {
          const V e = exp_of(hn::Min(hn::Abs(v), all(20)) * all(-2), -1);
          return hn::CopySign(e / (e + all(2)), v);
        });
      case Elementary::Erf:
        return within(kMost, [](V v) { return erf_of(v); });
      case Elementary::Gelu:
        return within(kMost,
                      [](V v) { return v * all(0.5) * (erf_of(v * all(std::numbers::sqrt2_v<T> / 2)) + all(1)); });
      case Elementary::Asinh:
        return within(kMostRoot, [](V v) {
          const V a = hn::Abs(v);
          return hn::CopySign(log1p_of(a + a * a / (hn::Sqrt(hn::MulAdd(a, a, all(1))) + all(1))), v);
        });
      case Elementary::Acosh:
        return between(1, kMostRoot, [](V v) {
          const V excess = v - all(1);
          return log1p_of(excess + hn::Sqrt(excess * (v + all(1))));
        });
      case Elementary::Atanh:
        return within(kBelowOne, [](V v) {
          const V a = hn::Abs(v);
          return hn::CopySign(log1p_of((a + a) / (all(1) - a)) * all(0.5), v);
        });
      case Elementary::Sigmoid:
        return within(kMostExponent, [](V v) { return all(1) / (exp_of(hn::Neg(v)) + all(1)); });
      case Elementary::LogSigmoid:
        return within(kMostExponent, [](V v) { return hn::Min(v, all(0)) - log1p_of(exp_of(hn::Neg(hn::Abs(v)))); });
      case Elementary::Silu:
        return within(kMostExponent, [](V v) { return v / (exp_of(hn::Neg(v)) + all(1)); });
      case Elementary::Mish:
        return between(-kMostExponent, kMost, [](V v) { return mish_of(v); });
      case Elementary::Floor:
        return rounding([](V v) { return hn::CopySign(hn::Floor(v), v); });
      case Elementary::Ceil:
        return rounding([](V v) { return hn::CopySign(hn::Ceil(v), v); });
      case Elementary::Trunc:
        return rounding([](V v) { return hn::CopySign(hn::Trunc(v), v); });
      case Elementary::Round:
        return rounding([](V v) {
          if constexpr (HWY_NATIVE_FMA) return hn::Round(v);
          // Adding this leaves no bits for a fraction, so the addition itself rounds to even.
          const V whole = all(uint64_t{1} << (std::numeric_limits<T>::digits - 1));
          return hn::IfThenElse(hn::Abs(v) < whole, hn::CopySign(hn::Abs(v) + whole - whole, v), v);
        });
    }
  }

  /// Programs take the floor of a logarithm to count digits, so that of a power of the base must be whole.
  template <typename Exact>
  static HWY_INLINE V whole_at_powers(V x, V logarithm, Exact exact) {
    const Mask is_near = hn::Abs(logarithm - hn::Round(logarithm)) < all(kIsFloat ? 5e-5 : 1e-12);
    if (HWY_LIKELY(hn::AllFalse(d, is_near))) return logarithm;
    HWY_ALIGN T lanes[kCount];
    hn::Store(x, d, lanes);
    for (T& lane : lanes) lane = exact(lane);
    return hn::IfThenElse(is_near, hn::Load(d, lanes), logarithm);
  }
  static HWY_INLINE V log2_of(V x) {
    return whole_at_powers(x, log_of(x) * all(std::numbers::log2e_v<T>), [](T a) { return std::log2(a); });
  }
  static HWY_INLINE V log10_of(V x) {
    return whole_at_powers(x, log_of(x) * all(std::numbers::log10e_v<T>), [](T a) { return std::log10(a); });
  }

  static void softplus(T beta, T threshold, const T* x, T* y, int64_t count) {
    const auto is_ordinary = [=](V v) {
      const V z = v * all(beta);
      return hn::Or(z > all(threshold), hn::And(z >= all(-kMostExponent), z <= all(kMostExponent)));
    };
    const auto vector = [=](V v) {
      const V z = v * all(beta);
      return hn::IfThenElse(z > all(threshold), v, log1p_of(exp_of(hn::Min(z, all(kMostExponent)))) / all(beta));
    };
    map(y, count, is_ordinary, vector, [=](T a) { return std::log1p(std::exp(a * beta)) / beta; }, x);
  }

  static void angles(const T* y, const T* x, T* result, int64_t count) {
    const auto is_ordinary = [](V rise, V run) {
      return hn::And(hn::Abs(rise / run) <= all(kMost), hn::Abs(run) <= all(kMost));
    };
    const auto vector = [](V rise, V run) {
      const V slope = hn::Atan(d, rise / run);
      return hn::IfThenElse(run < all(0), slope + hn::CopySign(all(std::numbers::pi_v<T>), rise), slope);
    };
    map(result, count, is_ordinary, vector, [](T a, T b) { return std::atan2(a, b); }, y, x);
  }
};

}  // namespace

void elementary32(Elementary function, float (*exact)(float), const float* x, float* y, int64_t count) {
  Functions<float>::elementary(function, exact, x, y, count);
}
void elementary64(Elementary function, double (*exact)(double), const double* x, double* y, int64_t count) {
  Functions<double>::elementary(function, exact, x, y, count);
}
void softplus64(double beta, double threshold, const double* x, double* y, int64_t count) {
  Functions<double>::softplus(beta, threshold, x, y, count);
}
void angles32(const float* y, const float* x, float* result, int64_t count) {
  Functions<float>::angles(y, x, result, count);
}
void angles64(const double* y, const double* x, double* result, int64_t count) {
  Functions<double>::angles(y, x, result, count);
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(elementary32);
HWY_EXPORT(elementary64);
HWY_EXPORT(softplus64);
HWY_EXPORT(angles32);
HWY_EXPORT(angles64);

void elementary(Elementary function, float (*exact)(float), const float* x, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(elementary32)(function, exact, x, y, count);
}

void elementary(Elementary function, double (*exact)(double), const double* x, double* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(elementary64)(function, exact, x, y, count);
}

void softplus(double beta, double threshold, const double* x, double* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(softplus64)(beta, threshold, x, y, count);
}

void angles(const float* y, const float* x, float* result, int64_t count) {
  HWY_DYNAMIC_DISPATCH(angles32)(y, x, result, count);
}

void angles(const double* y, const double* x, double* result, int64_t count) {
  HWY_DYNAMIC_DISPATCH(angles64)(y, x, result, count);
}

}  // namespace rush::kernels
#endif
