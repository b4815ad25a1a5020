// The one-dimensional transforms of Winograd's F(m, r), which makes m results of a filter of r taps from m + r - 1
// products: it evaluates the inputs and the filter at that many points, and interpolates.
#if defined(RUSHLIGHT_KERNELS_WINOGRAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUSHLIGHT_KERNELS_WINOGRAD_INL_H
#undef RUSHLIGHT_KERNELS_WINOGRAD_INL_H
#else
#define RUSHLIGHT_KERNELS_WINOGRAD_INL_H
#endif

#include <array>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

/// The points are 0, then `a` and `-a` for each of some roots, and infinity.
template <int Points>
struct Winograd {
  static constexpr int kPairs = Points / 2 - 1;

  /// Roots on either side of 1 and near to reciprocal round least. These also keep their powers exact in float32.
  static constexpr float root(int pair) {
    constexpr float kRoots[][3] = {{1}, {0.625f, 1.5f}, {1, 0.5f, 2}};
    return kRoots[kPairs - 1][pair];
  }

  static constexpr double power(double x, int n) { return n == 0 ? 1 : x * power(x, n - 1); }

  /// For each pair, the coefficients in `x^2` of the polynomial whose roots are all the other pairs.
  static constexpr auto kOthers = [] {
    std::array<std::array<float, kPairs>, kPairs> all{};
    for (int pair = 0; pair < kPairs; ++pair) {
      all[pair][0] = 1;
      for (int other = 0; other < kPairs; ++other) {
        for (int i = kPairs - 1; i >= 0 && other != pair; --i)
          all[pair][i] = (i > 0 ? all[pair][i - 1] : 0) - root(other) * root(other) * all[pair][i];
      }
    }
    return all;
  }();

  static constexpr auto kPowers = [] {
    std::array<std::array<float, Points>, kPairs> all{};
    for (int i = 0; i < kPairs * Points; ++i) all[i / Points][i % Points] = power(root(i / Points), i % Points);
    return all;
  }();

  /// What tap `tap` of a filter of `taps` adds to a point. This transform takes all the divisions, being done once.
  static constexpr float filter_factor(int point, int tap, int taps) {
    if (point == Points - 1) return tap == taps - 1 ? 1 : 0;
    const int own = point == 0 ? -1 : (point - 1) / 2;
    const double x = point == 0 ? 0 : point % 2 == 1 ? root(own) : -root(own);
    double divisor = point == 0 ? 1 : 2 * x * x;
    for (int pair = 0; pair < kPairs; ++pair) divisor *= pair == own ? 1 : x * x - power(root(pair), 2);
    return power(x, tap) / divisor;
  }

  static HWY_INLINE void input(const Vector (&d)[Points], Vector (&v)[Points]) {
    const auto filtered = [&](int pair, int first) {
      Vector sum = d[first + 2 * (kPairs - 1)];
      RUSHLIGHT_UNROLL
      for (int i = kPairs - 2; i >= 0; --i) sum = hn::MulAdd(splat(kOthers[pair][i]), d[first + 2 * i], sum);
      return sum;
    };
    RUSHLIGHT_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      const Vector odd = filtered(pair, 1);
      const Vector even = filtered(pair, 2);
      v[1 + 2 * pair] = plus_multiple(even, kPowers[pair][1], odd);
      v[2 + 2 * pair] = plus_multiple(even, -kPowers[pair][1], odd);
      if (pair > 0) continue;
      v[0] = plus_multiple(even, -kPowers[0][2], filtered(0, 0));
      v[Points - 1] = plus_multiple(filtered(0, 3), -kPowers[0][2], odd);
    }
  }

  template <int Outputs>
  static HWY_INLINE void output(const Vector (&m)[Points], Vector (&y)[Outputs]) {
    RUSHLIGHT_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      const Vector parts[] = {m[1 + 2 * pair] + m[2 + 2 * pair], m[1 + 2 * pair] - m[2 + 2 * pair]};
      RUSHLIGHT_UNROLL
      for (int i = 0; i < Outputs; ++i) {
        const bool is_started = pair > 0 || i == 0 || i == Outputs - 1;
        const Vector start = pair > 0 ? y[i] : m[i == 0 ? 0 : Points - 1];
        y[i] = is_started ? plus_multiple(start, kPowers[pair][i], parts[i % 2]) : splat(kPowers[0][i]) * parts[i % 2];
      }
    }
  }

  /// The transposes of `output` and of the filter's transform, which take a gradient the other way.
  template <int Outputs>
  static HWY_INLINE void output_transposed(const Vector (&y)[Outputs], Vector (&m)[Points]) {
    m[0] = y[0];
    m[Points - 1] = y[Outputs - 1];
    RUSHLIGHT_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      Vector parts[] = {y[0], splat(kPowers[pair][1]) * y[1]};
      RUSHLIGHT_UNROLL
      for (int i = 2; i < Outputs; ++i) parts[i % 2] = plus_multiple(parts[i % 2], kPowers[pair][i], y[i]);
      m[1 + 2 * pair] = parts[0] + parts[1];
      m[2 + 2 * pair] = parts[0] - parts[1];
    }
  }

  template <int Taps>
  static HWY_INLINE void filter_transposed(const Vector (&m)[Points], Vector (&w)[Taps]) {
    constexpr auto kFactors = [] {
      std::array<float, Points * Taps> all{};
      for (int i = 0; i < Points * Taps; ++i) all[i] = filter_factor(i % Points, i / Points, Taps);
      return all;
    }();
    RUSHLIGHT_UNROLL
    for (int tap = 0; tap < Taps; ++tap) {
      w[tap] = zeros();
      RUSHLIGHT_UNROLL
      for (int point = 0; point < Points; ++point) {
        if (kFactors[tap * Points + point] != 0)
          w[tap] = plus_multiple(w[tap], kFactors[tap * Points + point], m[point]);
      }
    }
  }

  /// `factor` is known when compiling. Additions have units of their own on some processors.
  static HWY_INLINE Vector plus_multiple(Vector sum, float factor, Vector x) {
    return factor == 1 ? sum + x : factor == -1 ? sum - x : hn::MulAdd(splat(factor), x, sum);
  }
};

/// Applies `transform` along both axes of the square `read(row, column)`, and gives the result to
/// `write(column, vectors)` a column at a time.
template <int From, int To, void (*transform)(const Vector (&)[From], Vector (&)[To]), typename Read, typename Write>
HWY_INLINE HWY_FLATTEN void transform_square(const Read& read, const Write& write) {
  Vector halfway[To][From];
  for (int row = 0; row < From; ++row) {
    Vector before[From];
    Vector after[To];
    RUSHLIGHT_UNROLL
    for (int column = 0; column < From; ++column) before[column] = read(row, column);
    transform(before, after);
    RUSHLIGHT_UNROLL
    for (int column = 0; column < To; ++column) halfway[column][row] = after[column];
  }
  for (int column = 0; column < To; ++column) {
    Vector after[To];
    transform(halfway[column], after);
    write(column, after);
  }
}

/// The same along the one row of a line. All of the result goes to `write(0, vectors)`.
template <int From, int To, void (*transform)(const Vector (&)[From], Vector (&)[To]), typename Read, typename Write>
HWY_INLINE HWY_FLATTEN void transform_line(const Read& read, const Write& write) {
  Vector before[From];
  Vector after[To];
  RUSHLIGHT_UNROLL
  for (int column = 0; column < From; ++column) before[column] = read(0, column);
  transform(before, after);
  write(0, after);
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
