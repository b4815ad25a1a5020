// The one-dimensional transforms of Winograd's F(Outputs, 3), which makes `Outputs` results of a three-tap filter
// from `Outputs + 2` products: it evaluates the inputs and the filter at that many points, and interpolates.
#if defined(RUSHLIGHT_KERNELS_WINOGRAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUSHLIGHT_KERNELS_WINOGRAD_INL_H
#undef RUSHLIGHT_KERNELS_WINOGRAD_INL_H
#else
#define RUSHLIGHT_KERNELS_WINOGRAD_INL_H
#endif

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

template <int Outputs>
struct Winograd;

/// The points are 0, 1, -1 and infinity.
template <>
struct Winograd<2> {
  static HWY_INLINE void filter(const Vector (&g)[3], Vector (&u)[4]) {
    u[0] = g[0];
    u[1] = (g[0] + g[2] + g[1]) * splat(0.5f);
    u[2] = (g[0] + g[2] - g[1]) * splat(0.5f);
    u[3] = g[2];
  }

  static HWY_INLINE void input(const Vector (&d)[4], Vector (&v)[4]) {
    v[0] = d[0] - d[2];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }

  static HWY_INLINE void output(const Vector (&m)[4], Vector (&y)[2]) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] + m[3];
  }
};

/// The points are 0, a, -a, b, -b and infinity. With a and b on either side of 1 and near to reciprocal, the
/// rounding error is well below that of the usual 1 and 2. These two also keep the powers exact in float32.
template <>
struct Winograd<4> {
  static constexpr float kA = 0.625f;
  static constexpr float kB = 1.5f;
  static constexpr float kAA = kA * kA;
  static constexpr float kBB = kB * kB;

  static HWY_INLINE void filter(const Vector (&g)[3], Vector (&u)[6]) {
    const Vector even_a = hn::MulAdd(splat(kAA), g[2], g[0]);
    const Vector even_b = hn::MulAdd(splat(kBB), g[2], g[0]);
    const Vector over_a = splat(1 / (2 * kAA * (kAA - kBB)));
    const Vector over_b = splat(1 / (2 * kBB * (kBB - kAA)));
    u[0] = g[0] * splat(1 / (kAA * kBB));
    u[1] = hn::MulAdd(splat(kA), g[1], even_a) * over_a;
    u[2] = hn::NegMulAdd(splat(kA), g[1], even_a) * over_a;
    u[3] = hn::MulAdd(splat(kB), g[1], even_b) * over_b;
    u[4] = hn::NegMulAdd(splat(kB), g[1], even_b) * over_b;
    u[5] = g[2];
  }

  static HWY_INLINE void input(const Vector (&d)[6], Vector (&v)[6]) {
    const Vector even_a = hn::NegMulAdd(splat(kBB), d[2], d[4]);
    const Vector odd_a = hn::NegMulAdd(splat(kBB), d[1], d[3]);
    const Vector even_b = hn::NegMulAdd(splat(kAA), d[2], d[4]);
    const Vector odd_b = hn::NegMulAdd(splat(kAA), d[1], d[3]);
    v[0] = hn::NegMulAdd(splat(kAA), hn::NegMulAdd(splat(kBB), d[0], d[2]), even_a);
    v[1] = hn::MulAdd(splat(kA), odd_a, even_a);
    v[2] = hn::NegMulAdd(splat(kA), odd_a, even_a);
    v[3] = hn::MulAdd(splat(kB), odd_b, even_b);
    v[4] = hn::NegMulAdd(splat(kB), odd_b, even_b);
    v[5] = hn::NegMulAdd(splat(kAA), odd_a, hn::NegMulAdd(splat(kBB), d[3], d[5]));
  }

  static HWY_INLINE void output(const Vector (&m)[6], Vector (&y)[4]) {
    const Vector even_a = m[1] + m[2];
    const Vector odd_a = m[1] - m[2];
    const Vector even_b = m[3] + m[4];
    const Vector odd_b = m[3] - m[4];
    y[0] = m[0] + even_a + even_b;
    y[1] = hn::MulAdd(splat(kA), odd_a, splat(kB) * odd_b);
    y[2] = hn::MulAdd(splat(kAA), even_a, splat(kBB) * even_b);
    y[3] = hn::MulAdd(splat(kAA * kA), odd_a, hn::MulAdd(splat(kBB * kB), odd_b, m[5]));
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

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
