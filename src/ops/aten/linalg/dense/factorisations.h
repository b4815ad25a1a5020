#pragma once

#include <complex>
#include <cstdint>

// Factorisations of one dense, column-major matrix. Eigen's are slow to compile, so they have this folder to
// themselves. `T` is double or std::complex<double>. A result called info is LAPACK's: 0, or the step that failed,
// counted from 1. The real forms of `lu` and `solve` are in elimination.h.

namespace rush::ops::dense {

/// Writes L and U over each other, and the row, counted from 1, that was swapped with each row in turn. Returns info.
int32_t lu(int64_t rows, int64_t columns, const std::complex<double>* a, std::complex<double>* factors,
           int32_t* pivots);

/// `A = L D L^T`, or `L D L^H` if `hermitian`, from the lower triangle of A, in the format of LAPACK's sytrf. D has
/// blocks of one row or of two, and both pivots of the latter are negative. Returns info.
template <typename T>
int32_t ldl(int64_t n, const T* a, bool hermitian, T* factors, int32_t* pivots);

/// Overwrites `columns` right-hand sides with their solutions. Throws for pivots that `ldl` can't have written.
template <typename T>
void ldl_solve(int64_t n, int64_t columns, const T* factors, const int32_t* pivots, bool hermitian, T* sides);

/// Solves `A X = B` for `columns` right-hand sides, and returns info.
int32_t solve(int64_t n, int64_t columns, const std::complex<double>* a, const std::complex<double>* b,
              std::complex<double>* x);

/// Writes the L of `A = L L^H` from the lower triangle of A, and returns info.
template <typename T>
int32_t cholesky(int64_t n, const T* a, T* lower);

/// `A = Q R`, by reflections. Q has `kept` columns: as many as A has rows, or the lesser of its rows and columns.
template <typename T>
void qr(int64_t rows, int64_t columns, const T* a, int64_t kept, T* q, T* r);

/// The same with Q left as its reflections `I - tau v v^H`, whose vectors lie below R in `factors`.
template <typename T>
void reflectors(int64_t rows, int64_t columns, const T* a, T* factors, T* taus);

/// The eigenvalues, ascending, of the Hermitian matrix whose lower triangle is given. `vectors` may be null.
template <typename T>
void hermitian_eigen(int64_t n, const T* a, double* values, T* vectors);

/// The eigenvalues of any finite matrix. `vectors` may be null. Each has length 1, and its largest entry is real.
template <typename T>
void eigen(int64_t n, const T* a, std::complex<double>* values, std::complex<double>* vectors);

}  // namespace rush::ops::dense
