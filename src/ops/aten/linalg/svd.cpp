// Golub and Kahan's method: reflections make the matrix bidiagonal, and rotations then make that diagonal.
//
// Eigen's Jacobi method takes twenty times as long at 128 x 128, and more beyond.
#include "ops/aten/linalg/svd.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <numeric>
#include <ranges>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/watchdog.h"
#include "kernels/plain_loops.h"

namespace rush::ops::dense {
namespace {

using Complex = std::complex<double>;

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
// The largest entry is scaled to about 1. Beside that, this is nothing, and yet its square doesn't underflow.
constexpr double kNegligible = 1e-140;
constexpr int64_t kMostSweepsPerValue = 40;  // Two are usual.
constexpr int64_t kLanes = 8;

double conjugate(double x) { return x; }
Complex conjugate(Complex z) { return std::conj(z); }

double times_power_of_two(double x, int exponent) { return std::ldexp(x, exponent); }
Complex times_power_of_two(Complex z, int exponent) {
  return {std::ldexp(z.real(), exponent), std::ldexp(z.imag(), exponent)};
}

template <typename T>
struct Matrix {
  Matrix(int64_t rows, int64_t columns) : rows(rows), columns(columns), values(rows * columns) {}

  static Matrix identity(int64_t rows, int64_t columns) {
    Matrix matrix(rows, columns);
    for (int64_t j = 0; j < columns; ++j) matrix(j, j) = 1;
    return matrix;
  }

  T& operator()(int64_t i, int64_t j) { return values[j * rows + i]; }

  int64_t rows;
  int64_t columns;
  std::vector<T> values;
};

/// Calls `visit(i, lane)` for each `i` below `count`, in blocks that the compiler turns into vectors.
template <typename Visit>
void for_each_in_lanes(int64_t count, const Visit& visit) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    RUSHLIGHT_INDEPENDENT
    for (int64_t lane = 0; lane < kLanes; ++lane) visit(i + lane, lane);
  }
  for (; i < count; ++i) visit(i, 0);
}

/// `x^H y`.
template <typename T>
T dot(const T* x, const T* y, int64_t count) {
  T sums[kLanes] = {};
  for_each_in_lanes(count, [&](int64_t i, int64_t lane) { sums[lane] += conjugate(x[i]) * y[i]; });
  return std::accumulate(sums, sums + kLanes, T());
}

template <typename T>
void add_multiple(T* target, const T* source, T factor, int64_t count) {
  for_each_in_lanes(count, [=](int64_t i, int64_t /*lane*/) { target[i] += source[i] * factor; });
}

/// `H = I - tau v v^H`, which acts on the last `size` rows or columns of a matrix.
template <typename T>
struct Reflection {
  /// The one whose adjoint takes `x` to a real multiple of the first axis, which is `beta`. `x` becomes `v`.
  Reflection(T* x, int64_t size) : v(x), size(size), beta(std::real(x[0])) {
    const double rest = std::real(dot(x + 1, x + 1, size - 1)) + std::imag(x[0]) * std::imag(x[0]);
    if (rest < kNegligible * kNegligible) return;
    beta = -std::copysign(std::sqrt(beta * beta + rest), beta);
    tau = (beta - x[0]) / beta;
    const T scale = 1.0 / (x[0] - beta);
    for (int64_t i = 1; i < size; ++i) x[i] *= scale;
    x[0] = 1;
  }

  Reflection adjoint() const {
    Reflection other = *this;
    other.tau = conjugate(tau);
    return other;
  }

  /// `A = H A`, for the columns from `first` on.
  void apply_on_left(Matrix<T>& a, int64_t first) const {
    checkpoint(size * (a.columns - first));
    kernels::run_vectorised([&] {
      for (int64_t j = first; j < a.columns; ++j) {
        T* column = &a(a.rows - size, j);
        add_multiple(column, v, -tau * dot(v, column, size), size);
      }
    });
  }

  /// `A = A H`, for the rows from `first` on.
  void apply_on_right(Matrix<T>& a, int64_t first) const {
    const int64_t count = a.rows - first;
    checkpoint(size * count);
    std::vector<T> product(count);
    const auto column = [&](int64_t j) { return &a(first, a.columns - size + j); };
    kernels::run_vectorised([&] {
      for (int64_t j = 0; j < size; ++j) add_multiple(product.data(), column(j), v[j], count);
      for (int64_t j = 0; j < size; ++j) add_multiple(column(j), product.data(), -tau * conjugate(v[j]), count);
    });
  }

  const T* v;
  int64_t size;
  double beta;
  T tau = 0;
};

/// The rotation that takes `(f, g)` to `(length, 0)`.
struct Rotation {
  Rotation(double f, double g) : length(std::sqrt(f * f + g * g)) {
    if (length < kNegligible) length = std::hypot(f, g);
    if (length < std::numeric_limits<double>::min()) return;
    cosine = f / length;
    sine = g / length;
  }

  void apply(double& x, double& y) const {
    const double turned = cosine * x + sine * y;
    y = cosine * y - sine * x;
    x = turned;
  }

  /// To two columns of a matrix, which may have no rows.
  void apply(Matrix<double>& a, int64_t first, int64_t second) const {
    if (a.rows == 0) return;
    kernels::run_vectorised([rotation = *this, count = a.rows, x = &a(0, first), y = &a(0, second)] {
      for_each_in_lanes(count, [=](int64_t i, int64_t /*lane*/) { rotation.apply(x[i], y[i]); });
    });
  }

  double length;
  double cosine = 1;
  double sine = 0;
};

/// A real, upper bidiagonal B. Rotations leave `u B v^T` as it is.
class Bidiagonal {
 public:
  Bidiagonal(int64_t n, bool with_vectors)
      : diagonal(n), above(n), u(Matrix<double>::identity(with_vectors ? n : 0, with_vectors ? n : 0)), v(u) {}

  /// The values on the diagonal end up with any sign, and in any order.
  void diagonalise() {
    int64_t sweeps = kMostSweepsPerValue * std::ssize(diagonal);
    for (int64_t last = std::ssize(diagonal) - 1; last > 0;) {
      int64_t first = last;
      while (first > 0 && !splits_after(first - 1)) --first;
      if (first == last) {
        --last;
        continue;
      }
      check(sweeps-- > 0, "the singular values didn't converge");
      checkpoint((last - first) * (1 + u.rows));
      reduce(first, last);
    }
  }

  std::vector<double> diagonal;
  std::vector<double> above;
  Matrix<double> u;
  Matrix<double> v;

 private:
  bool splits_after(int64_t i) {
    if (std::abs(above[i]) <= kEpsilon * (std::abs(diagonal[i]) + std::abs(diagonal[i + 1])) + kNegligible)
      above[i] = 0;
    return above[i] == 0;
  }

  /// Takes one step on the block from `first` to `last`, which has no zero above its diagonal.
  void reduce(int64_t first, int64_t last) {
    double largest = 0;
    for (int64_t i = first; i <= last; ++i) largest = std::max({largest, std::abs(diagonal[i]), std::abs(above[i])});
    // A sweep would stop at a zero on the diagonal.
    for (int64_t i = last; i >= first; --i) {
      if (std::abs(diagonal[i]) > kEpsilon * largest) continue;
      diagonal[i] = 0;
      return i < last ? clear_row(i, last) : clear_column(first, last);
    }
    sweep(first, last, largest);
  }

  void clear_row(int64_t row, int64_t last) {
    double stray = std::exchange(above[row], 0);
    for (int64_t i = row + 1; i <= last; ++i) {
      const Rotation rotation(diagonal[i], std::exchange(stray, 0));
      diagonal[i] = rotation.length;
      rotation.apply(above[i], stray);
      rotation.apply(u, i, row);
    }
  }

  void clear_column(int64_t first, int64_t column) {
    double stray = std::exchange(above[column - 1], 0);
    for (int64_t i = column - 1; i >= first; --i) {
      const Rotation rotation(diagonal[i], std::exchange(stray, 0));
      diagonal[i] = rotation.length;
      if (i > first) rotation.apply(above[i - 1], stray);
      rotation.apply(v, i, column);
    }
  }

  /// Wilkinson's shift: the eigenvalue of the last 2 x 2 corner of `B^T B` that is nearer to its last entry. It is in
  /// units of `scale` squared.
  double shift(int64_t first, int64_t last, double scale) const {
    const auto square = [&](double x) { return (x / scale) * (x / scale); };
    const double upper = square(diagonal[last - 1]) + (last - 1 > first ? square(above[last - 2]) : 0);
    const double lower = square(diagonal[last]) + square(above[last - 1]);
    const double across = square(diagonal[last - 1]) * square(above[last - 1]);
    const double half_gap = (upper - lower) / 2;
    return lower - across / (half_gap + std::copysign(std::sqrt(half_gap * half_gap + across), half_gap));
  }

  /// One shifted QR step on `B^T B`. Its first rotation puts a bulge beside the band, which the others chase off the
  /// end.
  void sweep(int64_t first, int64_t last, double scale) {
    const double head = diagonal[first] / scale;
    double pivot = head * head - shift(first, last, scale);
    double bulge = head * above[first] / scale;
    for (int64_t i = first; i < last; ++i) {
      const Rotation columns(pivot, std::exchange(bulge, 0));
      if (i > first) above[i - 1] = columns.length;
      columns.apply(diagonal[i], above[i]);
      columns.apply(bulge, diagonal[i + 1]);
      columns.apply(v, i, i + 1);

      const Rotation rows(diagonal[i], std::exchange(bulge, 0));
      diagonal[i] = rows.length;
      rows.apply(above[i], diagonal[i + 1]);
      rows.apply(bulge, above[i + 1]);
      rows.apply(u, i, i + 1);
      pivot = above[i];
    }
  }
};

/// The decomposition of a matrix that has at least as many rows as columns.
template <typename T>
class TallSvd {
 public:
  TallSvd(Matrix<T> a, bool with_vectors)
      : n_(a.columns), a_(std::move(a)), rows_(n_, n_), b_(n_, with_vectors), order_(n_) {
    for (int64_t k = 0; k < n_; ++k) {
      const Reflection<T>& left = lefts_.emplace_back(&a_(k, k), a_.rows - k);
      left.adjoint().apply_on_left(a_, k + 1);
      b_.diagonal[k] = left.beta;
      if (k + 1 == n_) break;
      for (int64_t j = k + 1; j < n_; ++j) rows_(j, k) = conjugate(a_(k, j));
      const Reflection<T>& right = rights_.emplace_back(&rows_(k + 1, k), n_ - k - 1);
      right.apply_on_right(a_, k + 1);
      b_.above[k] = right.beta;
    }
    b_.diagonalise();
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, std::greater(), [&](int64_t i) { return std::abs(b_.diagonal[i]); });
  }

  double value(int64_t i) const { return std::abs(b_.diagonal[order_[i]]); }
  Matrix<T> u(bool full) { return vectors(b_.u, lefts_, Matrix<T>::identity(a_.rows, full ? a_.rows : n_), false); }
  Matrix<T> v() { return vectors(b_.v, rights_, Matrix<T>(n_, n_), true); }

 private:
  /// Puts the bidiagonal's vectors in order into the corner of `result`, and undoes the reflections.
  Matrix<T> vectors(Matrix<double>& inner, const std::vector<Reflection<T>>& reflections, Matrix<T> result,
                    bool takes_signs) const {
    for (int64_t j = 0; j < n_; ++j) {
      const double sign = takes_signs && b_.diagonal[order_[j]] < 0 ? -1 : 1;
      for (int64_t i = 0; i < n_; ++i) result(i, j) = sign * inner(i, order_[j]);
    }
    for (const Reflection<T>& reflection : std::views::reverse(reflections)) reflection.apply_on_left(result, 0);
    return result;
  }

  int64_t n_;
  Matrix<T> a_;     // Its columns become the vectors of `lefts_`.
  Matrix<T> rows_;  // The vectors of `rights_`.
  std::vector<Reflection<T>> lefts_;
  std::vector<Reflection<T>> rights_;
  Bidiagonal b_;
  std::vector<int64_t> order_;
};

}  // namespace

template <typename T>
void svd(int64_t rows, int64_t columns, const T* a, bool full, T* u, double* values, T* vh) {
  double largest = 0;
  for (const T* entry = a; entry != a + rows * columns; ++entry) {
    check(std::isfinite(std::real(*entry)) && std::isfinite(std::imag(*entry)),
          "the matrix holds a NaN or an infinity");
    largest = std::max({largest, std::abs(std::real(*entry)), std::abs(std::imag(*entry))});
  }
  const int exponent = largest > 0 ? std::ilogb(largest) : 0;

  // A wide matrix has its adjoint's decomposition, with the two sides swapped.
  const bool is_wide = rows < columns;
  Matrix<T> tall(std::max(rows, columns), std::min(rows, columns));
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t i = 0; i < rows; ++i) {
      const T entry = times_power_of_two(a[j * rows + i], -exponent);
      is_wide ? tall(j, i) = conjugate(entry) : tall(i, j) = entry;
    }
  }
  TallSvd<T> decomposition(std::move(tall), u != nullptr);
  for (int64_t i = 0; i < std::min(rows, columns); ++i) values[i] = std::ldexp(decomposition.value(i), exponent);
  if (u == nullptr) return;

  std::ranges::copy((is_wide ? decomposition.v() : decomposition.u(full)).values, u);
  Matrix<T> v = is_wide ? decomposition.u(full) : decomposition.v();
  for (int64_t i = 0; i < v.rows; ++i) {
    for (int64_t j = 0; j < v.columns; ++j) *vh++ = conjugate(v(i, j));
  }
}

template void svd(int64_t, int64_t, const double*, bool, double*, double*, double*);
template void svd(int64_t, int64_t, const Complex*, bool, Complex*, double*, Complex*);

}  // namespace rush::ops::dense
