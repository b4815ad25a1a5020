#include "ops/aten/linalg/factorisations.h"

#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <Eigen/SVD>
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

void store_identity(int64_t n, double* values) {
  for (int64_t i = 0; i < n * n; ++i) values[i] = i % (n + 1) == 0 ? 1 : 0;
}

}  // namespace

template <typename T>
void lu(int64_t n, const T* a, T* factors, int32_t* pivots) {
  const Eigen::PartialPivLU<Matrix<T>> decomposition(load(a, n, n));
  store(decomposition.matrixLU(), factors);
  // Eigen tells where each row ends up. The swaps are found by making them again.
  const int* permutation = decomposition.permutationP().indices().data();
  std::vector<int> destinations(permutation, permutation + n);
  for (int i = 0; i < n; ++i) {
    const auto found = std::find(destinations.begin() + i, destinations.end(), i);
    pivots[i] = found - destinations.begin() + 1;
    std::swap(*found, destinations[i]);
  }
}

template <typename T>
int32_t solve(int64_t n, int64_t columns, const T* a, const T* b, T* x) {
  if (n == 0) return 0;
  const Eigen::PartialPivLU<Matrix<T>> decomposition(load(a, n, n));
  if (columns > 0) store(Matrix<T>(decomposition.solve(load(b, n, columns))), x);
  for (int32_t i = 0; i < n; ++i) {
    if (decomposition.matrixLU()(i, i) == T()) return i + 1;
  }
  return 0;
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

void svd(int64_t rows, int64_t columns, const double* a, bool full, double* u, double* values, double* vt) {
  if (rows == 0 || columns == 0) {
    if (u != nullptr && full) store_identity(rows + columns, rows > 0 ? u : vt);
    return;
  }
  check(std::all_of(a, a + rows * columns, [](double value) { return std::isfinite(value); }),
        "the matrix holds a NaN or an infinity");
  const int wanted = full ? Eigen::ComputeFullU | Eigen::ComputeFullV : Eigen::ComputeThinU | Eigen::ComputeThinV;
  const Eigen::JacobiSVD<Matrix<double>, Eigen::HouseholderQRPreconditioner> decomposition(load(a, rows, columns),
                                                                                           u != nullptr ? wanted : 0);
  store(decomposition.singularValues(), values);
  if (u == nullptr) return;
  store(decomposition.matrixU(), u);
  store(Matrix<double>(decomposition.matrixV().transpose()), vt);
}

void qr(int64_t rows, int64_t columns, const double* a, int64_t kept, double* q, double* r) {
  if (rows == 0 || columns == 0) return store_identity(kept, q);
  const Eigen::HouseholderQR<Matrix<double>> decomposition(load(a, rows, columns));
  Matrix<double> basis = Matrix<double>::Identity(rows, kept);
  basis.applyOnTheLeft(decomposition.householderQ());
  store(basis, q);
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t i = 0; i < kept; ++i) *r++ = i <= j ? decomposition.matrixQR()(i, j) : 0;
  }
}

void symmetric_eigen(int64_t n, const double* a, double* values, double* vectors) {
  const Eigen::SelfAdjointEigenSolver<Matrix<double>> solver(
      load(a, n, n), vectors != nullptr ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  check(solver.info() == Eigen::Success, "the eigenvalues didn't converge. The matrix may hold a NaN or an infinity");
  store(solver.eigenvalues(), values);
  if (vectors != nullptr) store(solver.eigenvectors(), vectors);
}

template void lu(int64_t, const double*, double*, int32_t*);
template void lu(int64_t, const Complex*, Complex*, int32_t*);
template int32_t solve(int64_t, int64_t, const double*, const double*, double*);
template int32_t solve(int64_t, int64_t, const Complex*, const Complex*, Complex*);
template int32_t cholesky(int64_t, const double*, double*);
template int32_t cholesky(int64_t, const Complex*, Complex*);

}  // namespace rush::ops::dense
