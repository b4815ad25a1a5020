#include "ops/aten/linalg/dense/factorisations.h"

// Eigen would put workspaces of up to 128 KB on the stack, which is all that some threads have.
#define EIGEN_STACK_ALLOCATION_LIMIT 0

#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <algorithm>
#include <complex>
#include <vector>

#include "base/check.h"
#include "base/watchdog.h"

namespace rush::ops::dense {
namespace {

using Complex = std::complex<double>;

template <typename T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

// Eigen is only ever handed its own plain matrices: each other kind of expression would compile the algorithms anew.

template <typename T>
Matrix<T> load(const T* values, int64_t rows, int64_t columns) {
  Matrix<T> matrix(rows, columns);
  std::copy_n(values, matrix.size(), matrix.data());
  return matrix;
}

template <typename Plain>
void store(const Plain& matrix, typename Plain::Scalar* values) {
  std::copy_n(matrix.data(), matrix.size(), values);
}

template <typename T>
void store_identity(int64_t n, T* values) {
  for (int64_t i = 0; i < n * n; ++i) values[i] = i % (n + 1) == 0 ? 1 : 0;
}

template <typename T>
void require_finite(const T* a, int64_t count) {
  check(std::all_of(a, a + count, [](T value) { return Eigen::numext::isfinite(value); }),
        "the matrix holds a NaN or an infinity");
}

template <typename T>
int32_t first_zero_on_diagonal(const T* a, int64_t rows, int64_t columns) {
  for (int32_t i = 0; i < std::min(rows, columns); ++i) {
    if (a[i * (rows + 1)] == T()) return i + 1;
  }
  return 0;
}

/// What LAPACK chooses pivots by.
double pivot_size(Complex z) { return std::abs(z.real()) + std::abs(z.imag()); }

template <typename T>
const T* largest(const T* begin, const T* end) {
  return std::max_element(begin, end, [](T a, T b) { return pivot_size(a) < pivot_size(b); });
}

/// `target -= source * factor`.
template <typename T>
void subtract_multiple(T* target, const T* source, T factor, int64_t count) {
  checkpoint(count);
  for (int64_t i = 0; i < count; ++i) target[i] -= source[i] * factor;
}

// Up to this order, a system is solved before Eigen has allocated its matrices.
constexpr int64_t kLargestSmallOrder = 8;

int32_t solve_small(int64_t n, int64_t columns, const Complex* a, const Complex* b, Complex* x) {
  Complex factors[kLargestSmallOrder * kLargestSmallOrder];
  int64_t pivots[kLargestSmallOrder];
  std::copy_n(a, n * n, factors);
  const auto eliminate = [&](Complex* column, int64_t k) {
    for (int64_t i = k + 1; i < n; ++i) column[i] -= factors[k * n + i] * column[k];
  };
  for (int64_t k = 0; k < n; ++k) {
    Complex* column = factors + k * n;
    pivots[k] = largest(column + k, column + n) - column;
    if (column[pivots[k]] == Complex()) continue;
    for (int64_t j = 0; j < n; ++j) std::swap(factors[j * n + k], factors[j * n + pivots[k]]);
    for (int64_t i = k + 1; i < n; ++i) column[i] /= column[k];
    for (int64_t j = k + 1; j < n; ++j) eliminate(factors + j * n, k);
  }
  std::copy_n(b, n * columns, x);
  for (Complex* column = x; column != x + n * columns; column += n) {
    for (int64_t k = 0; k < n; ++k) std::swap(column[k], column[pivots[k]]);
    for (int64_t k = 0; k < n; ++k) eliminate(column, k);
    for (int64_t k = n - 1; k >= 0; --k) {
      column[k] /= factors[k * n + k];
      for (int64_t i = 0; i < k; ++i) column[i] -= factors[k * n + i] * column[k];
    }
  }
  return first_zero_on_diagonal(factors, n, n);
}

/// The entry that mirrors `value` across the diagonal.
template <typename T>
T mirrored(T value, bool hermitian) {
  return hermitian ? Eigen::numext::conj(value) : value;
}

/// Solves with the block of D that starts at `d`, in a matrix of `n` rows, for a vector of `size` entries.
template <typename T>
void divide_by_block(const T* d, int64_t n, int64_t size, bool hermitian, T* x) {
  if (size == 1) return void(x[0] /= d[0]);
  // The entries off the diagonal are the large ones, so dividing by them first keeps the determinant in range.
  const T above = mirrored(d[1], hermitian);
  const T first = d[0] / above;
  const T second = d[n + 1] / d[1];
  const T upper = x[0] / above;
  const T lower = x[1] / d[1];
  x[0] = (second * upper - lower) / (first * second - 1.0);
  x[1] = (first * lower - upper) / (first * second - 1.0);
}

/// Bunch and Kaufman's choice for column `k` of a full matrix: the row to bring up, and the size of the block.
template <typename T>
std::pair<int64_t, int64_t> choose_block(const T* a, int64_t n, int64_t k) {
  constexpr double kBalance = 0.6403882032022076;  // (1 + sqrt(17)) / 8, which bounds the growth of the entries best.
  if (k + 1 == n) return {k, 1};
  const T* column = a + k * n;
  const int64_t row = largest(column + k + 1, column + n) - column;
  const double own = pivot_size(column[k]);
  const double below = pivot_size(column[row]);
  if (!(own < kBalance * below)) return {k, 1};
  double across = 0;
  for (int64_t i = k; i < n; ++i) across = std::max(across, i == row ? 0 : pivot_size(a[row * n + i]));
  if (own >= kBalance * below * (below / across)) return {k, 1};
  return {row, pivot_size(a[row * n + row]) >= kBalance * across ? 1 : 2};
}

}  // namespace

// Eigen's LU takes only square matrices, and gives complex ones other pivots than LAPACK's.
int32_t lu(int64_t rows, int64_t columns, const Complex* a, Complex* factors, int32_t* pivots) {
  std::copy_n(a, rows * columns, factors);
  for (int64_t k = 0; k < std::min(rows, columns); ++k) {
    Complex* column = factors + k * rows;
    const int64_t row = largest(column + k, column + rows) - column;
    pivots[k] = row + 1;
    if (column[row] == Complex()) continue;
    for (int64_t j = 0; j < columns; ++j) std::swap(factors[j * rows + k], factors[j * rows + row]);
    for (int64_t i = k + 1; i < rows; ++i) column[i] /= column[k];
    for (Complex* later = column + rows; later != factors + rows * columns; later += rows)
      subtract_multiple(later + k + 1, column + k + 1, later[k], rows - k - 1);
  }
  return first_zero_on_diagonal(factors, rows, columns);
}

// Eigen's LDLT has no blocks of two rows, without which an indefinite matrix may have no factors.
template <typename T>
int32_t ldl(int64_t n, const T* a, bool hermitian, T* factors, int32_t* pivots) {
  const auto at = [&](int64_t i, int64_t j) -> T& { return factors[j * n + i]; };
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t i = 0; i < n; ++i) at(i, j) = i >= j ? a[j * n + i] : mirrored(a[i * n + j], hermitian);
    if (hermitian) at(j, j) = std::real(at(j, j));
  }
  int32_t info = 0;
  for (int64_t k = 0; k < n;) {
    const auto [row, size] = choose_block(factors, n, k);
    const int64_t rest = k + size;
    for (int64_t j = k; j < n; ++j) std::swap(at(rest - 1, j), at(row, j));
    for (int64_t i = k; i < n; ++i) std::swap(at(i, rest - 1), at(i, row));
    std::fill_n(pivots + k, size, size == 1 ? row + 1 : -row - 1);
    const bool is_singular = size == 1 && !(pivot_size(at(k, k)) > 0);
    if (is_singular && info == 0) info = k + 1;
    // The block's rows become those of L's transpose, and then its columns become L's.
    for (int64_t j = rest; j < n && !is_singular; ++j) {
      divide_by_block(&at(k, k), n, size, hermitian, &at(k, j));
      for (int64_t b = k; b < rest; ++b) subtract_multiple(&at(rest, j), &at(rest, b), at(b, j), n - rest);
      if (hermitian) at(j, j) = std::real(at(j, j));
    }
    for (; k < rest; ++k) {
      for (int64_t j = rest; j < n; ++j) at(j, k) = mirrored(at(k, j), hermitian);
      std::fill_n(&at(0, k), k, T());
    }
  }
  return info;
}

template <typename T>
void ldl_solve(int64_t n, int64_t columns, const T* factors, const int32_t* pivots, bool hermitian, T* sides) {
  for (int64_t k = 0; k < n; k += pivots[k] > 0 ? 1 : 2) {
    const bool is_paired = pivots[k] < 0 && pivots[k] >= -n && k + 1 < n && pivots[k + 1] == pivots[k];
    check(is_paired || (pivots[k] > 0 && pivots[k] <= n), "pivot {} is {}, which no factors of order {} have", k,
          pivots[k], n);
  }
  for (T* x = sides; x != sides + n * columns; x += n) {
    for (int64_t k = 0, rest = 0; k < n; k = rest) {
      rest = k + (pivots[k] > 0 ? 1 : 2);
      std::swap(x[rest - 1], x[std::abs(pivots[k]) - 1]);
      for (int64_t b = k; b < rest; ++b) subtract_multiple(x + rest, factors + b * n + rest, x[b], n - rest);
      divide_by_block(factors + k * (n + 1), n, rest - k, hermitian, x + k);
    }
    for (int64_t rest = n, k = 0; rest > 0; rest = k) {
      k = rest - (pivots[rest - 1] > 0 ? 1 : 2);
      for (int64_t b = k; b < rest; ++b) {
        for (int64_t i = rest; i < n; ++i) x[b] -= mirrored(factors[b * n + i], hermitian) * x[i];
      }
      std::swap(x[rest - 1], x[std::abs(pivots[k]) - 1]);
    }
  }
}

int32_t solve(int64_t n, int64_t columns, const Complex* a, const Complex* b, Complex* x) {
  if (n == 0) return 0;
  if (n <= kLargestSmallOrder) return solve_small(n, columns, a, b, x);
  const Eigen::PartialPivLU<Matrix<Complex>> decomposition(load(a, n, n));
  if (columns > 0) store(Matrix<Complex>(decomposition.solve(load(b, n, columns))), x);
  return first_zero_on_diagonal(decomposition.matrixLU().data(), n, n);
}

// Eigen's LLT doesn't tell which minor failed.
template <typename T>
int32_t cholesky(int64_t n, const T* a, T* lower) {
  for (int64_t i = 0; i < n * n; ++i) lower[i] = i % n >= i / n ? a[i] : T();
  for (int32_t j = 0; j < n; ++j) {
    checkpoint(j * (n - j));
    T* column = lower + j * n;
    for (const T* earlier = lower; earlier != column; earlier += n) {
      const T factor = Eigen::numext::conj(earlier[j]);
      for (int64_t i = j; i < n; ++i) column[i] -= factor * earlier[i];
    }
    if (!(std::real(column[j]) > 0)) return j + 1;
    const double root = std::sqrt(std::real(column[j]));
    column[j] = root;
    for (int64_t i = j + 1; i < n; ++i) column[i] /= root;
  }
  return 0;
}

template <typename T>
void qr(int64_t rows, int64_t columns, const T* a, int64_t kept, T* q, T* r) {
  if (rows == 0 || columns == 0) return store_identity(kept, q);
  const Eigen::HouseholderQR<Matrix<T>> decomposition(load(a, rows, columns));
  Matrix<T> basis = Matrix<T>::Identity(rows, kept);
  basis.applyOnTheLeft(decomposition.householderQ());
  store(basis, q);
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t i = 0; i < kept; ++i) *r++ = i <= j ? decomposition.matrixQR()(i, j) : 0;
  }
}

template <typename T>
void reflectors(int64_t rows, int64_t columns, const T* a, T* factors, T* taus) {
  const Eigen::HouseholderQR<Matrix<T>> decomposition(load(a, rows, columns));
  store(decomposition.matrixQR(), factors);
  for (const T tau : decomposition.hCoeffs()) *taus++ = Eigen::numext::conj(tau);
}

template <typename T>
void hermitian_eigen(int64_t n, const T* a, double* values, T* vectors) {
  const Eigen::SelfAdjointEigenSolver<Matrix<T>> solver(
      load(a, n, n), vectors != nullptr ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  check(solver.info() == Eigen::Success, "the eigenvalues didn't converge. The matrix may hold a NaN or an infinity");
  store(solver.eigenvalues(), values);
  if (vectors != nullptr) store(solver.eigenvectors(), vectors);
}

template <typename T>
void eigen(int64_t n, const T* a, Complex* values, Complex* vectors) {
  require_finite(a, n * n);
  using Solver = std::conditional_t<std::is_same_v<T, double>, Eigen::EigenSolver<Matrix<double>>,
                                    Eigen::ComplexEigenSolver<Matrix<Complex>>>;
  const Solver solver(load(a, n, n), vectors != nullptr);
  check(solver.info() == Eigen::Success, "the eigenvalues didn't converge");
  store(solver.eigenvalues(), values);
  if (vectors == nullptr) return;
  store(solver.eigenvectors(), vectors);
  for (Complex* v = vectors; v != vectors + n * n; v += n) {
    const Complex peak = *std::max_element(v, v + n, [](Complex x, Complex y) { return std::norm(x) < std::norm(y); });
    for (int64_t i = 0; i < n; ++i) v[i] = v[i] * std::conj(peak) / std::abs(peak);
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define RUSH_INSTANTIATE(T)                                                      \
  template int32_t ldl(int64_t, const T*, bool, T*, int32_t*);                   \
  template void ldl_solve(int64_t, int64_t, const T*, const int32_t*, bool, T*); \
  template int32_t cholesky(int64_t, const T*, T*);                              \
  template void qr(int64_t, int64_t, const T*, int64_t, T*, T*);                 \
  template void reflectors(int64_t, int64_t, const T*, T*, T*);                  \
  template void hermitian_eigen(int64_t, const T*, double*, T*);                 \
  template void eigen(int64_t, const T*, Complex*, Complex*);
// NOLINTEND(bugprone-macro-parentheses)
RUSH_INSTANTIATE(double)
RUSH_INSTANTIATE(Complex)
#undef RUSH_INSTANTIATE

}  // namespace rush::ops::dense
