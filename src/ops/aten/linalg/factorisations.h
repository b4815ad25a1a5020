#pragma once

#include <cstdint>

// Factorisations of one dense, column-major matrix. This is the only door to Eigen, which is slow to compile.
// `T` is double or std::complex<double>. A result called info is LAPACK's: 0, or the step that failed, counted from 1.

namespace rush::ops::dense {

/// Writes L and U over each other, and the row, counted from 1, that was swapped with each row in turn.
template <typename T>
void lu(int64_t n, const T* a, T* factors, int32_t* pivots);

/// Solves `A X = B` for `columns` right-hand sides, and returns info.
template <typename T>
int32_t solve(int64_t n, int64_t columns, const T* a, const T* b, T* x);

/// Writes the L of `A = L L^H` from the lower triangle of A, and returns info.
template <typename T>
int32_t cholesky(int64_t n, const T* a, T* lower);

/// `A = U diag(values) Vt`, with the values descending. `u` and `vt` are both null or both set, and are square if
/// `full`. Throws for a matrix that isn't finite.
void svd(int64_t rows, int64_t columns, const double* a, bool full, double* u, double* values, double* vt);

/// `A = Q R`, by reflections. Q has `kept` columns: as many as A has rows, or the lesser of its rows and columns.
void qr(int64_t rows, int64_t columns, const double* a, int64_t kept, double* q, double* r);

/// The eigenvalues, ascending, of the symmetric matrix whose lower triangle is given. `vectors` may be null.
void symmetric_eigen(int64_t n, const double* a, double* values, double* vectors);

}  // namespace rush::ops::dense
