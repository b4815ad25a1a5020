#include "kernels/elementary.h"

#include <algorithm>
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

  /// Both are right to the ends of the range, for finite arguments.
  static HWY_INLINE V exp_of(V x) {
    if constexpr (kIsFloat) {
      return exp(x);
    } else {
      return hn::Exp(d, x);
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
    constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
    const hn::RebindToUnsigned<D> bits;
    const V rounder = all(T(1.5) * (uint64_t{1} << kFractionBits) + (std::numeric_limits<T>::max_exponent - 1));
    const V rounded = x + rounder;
    const V power = hn::BitCast(d, hn::ShiftLeft<kFractionBits>(hn::BitCast(bits, rounded)));
    return exp_of((x - (rounded - rounder)) * all(std::numbers::ln2_v<T>)) * power;
  }

  /// With `e = exp(x)` and `n = e (e + 2)`, `tanh(log(1 + e))` is `n / (n + 2)`, which is 1 from x = 20 on.
  static HWY_INLINE V mish_of(V x) {
    const V e = exp_of(hn::Min(x, all(20)));
    const V n = e * (e + all(2));
    return x * (n / (n + all(2)));
  }

  /// `y = vector(x...)` in the lanes where `is_ordinary(x...)`, and `exact(x...)` in the others.
  template <typename Test, typename Vector, typename Exact, typename... Arrays>
  static HWY_NOINLINE HWY_FLATTEN void map(T* y, int64_t count, Test is_ordinary, Vector vector, Exact exact,
                                           const Arrays*... x) {
    for (int64_t i = 0; i < count; i += kCount) {
      const int64_t present = std::min(kCount, count - i);
      const auto load = [&](const T* values) {
        if (HWY_LIKELY(present == kCount)) return hn::LoadU(d, values + i);
        HWY_ALIGN T lanes[kCount];
        for (int64_t j = 0; j < kCount; ++j) lanes[j] = values[i + std::min(j, present - 1)];
        return hn::Load(d, lanes);
      };
      const auto compute = [&](auto... arguments) {
        const Mask ordinary = is_ordinary(arguments...);
        const V results = vector(hn::IfThenElse(ordinary, arguments, all(1))...);
        if (HWY_LIKELY(present == kCount && hn::AllTrue(d, ordinary))) return hn::StoreU(results, d, y + i);
        HWY_ALIGN T lanes[kCount];
        HWY_ALIGN T flags[kCount];
        hn::Store(results, d, lanes);
        hn::Store(hn::IfThenElseZero(ordinary, all(1)), d, flags);
        for (int64_t j = 0; j < present; ++j) y[i + j] = flags[j] != 0 ? lanes[j] : exact(x[i + j]...);
      };
      compute(load(x)...);
    }
  }

  static void elementary(Elementary function, T (*exact)(T), const T* x, T* y, int64_t count) {
    const auto between = [&](T low, T high, auto vector) {
      map(y, count, [=](V v) { return hn::And(v >= all(low), v <= all(high)); }, vector, exact, x);
    };
    const auto within = [&](T limit, auto vector) { between(-limit, limit, vector); };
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
        return within(kMostExponent, [](V v) { return hn::CopySign(hn::Expm1(d, v), v); });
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
        return within(kMost, [](V v) { return hn::Tanh(d, v); });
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
        return within(kMost, [](V v) { return hn::CopySign(hn::Floor(v), v); });
      case Elementary::Ceil:
        return within(kMost, [](V v) { return hn::CopySign(hn::Ceil(v), v); });
      case Elementary::Trunc:
        return within(kMost, [](V v) { return hn::CopySign(hn::Trunc(v), v); });
      case Elementary::Round:
        // Adding this leaves no bits for a fraction, so the addition itself rounds to even.
        return within(kMost, [](V v) {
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
      return hn::Or(z > all(threshold), hn::And(z >= all(kIsFloat ? -kMost : -kMostExponent), z <= all(kMostExponent)));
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
void softplus32(float beta, float threshold, const float* x, float* y, int64_t count) {
  Functions<float>::softplus(beta, threshold, x, y, count);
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
HWY_EXPORT(softplus32);
HWY_EXPORT(softplus64);
HWY_EXPORT(angles32);
HWY_EXPORT(angles64);

void elementary(Elementary function, float (*exact)(float), const float* x, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(elementary32)(function, exact, x, y, count);
}

void elementary(Elementary function, double (*exact)(double), const double* x, double* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(elementary64)(function, exact, x, y, count);
}

void softplus(float beta, float threshold, const float* x, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(softplus32)(beta, threshold, x, y, count);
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
