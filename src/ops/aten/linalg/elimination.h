// The LU factorisation of one real matrix, and solving by it. Arguments are row-major and results column-major, and
// info is as in dense/factorisations.h.
#pragma once

#include <cstdint>

namespace rush::ops {

/// Where a matrix is known to hold zeros. A triangular one needs no factorisation.
enum class Structure : uint8_t { General, Lower, Upper };

/// Writes L and U over each other, and the row, counted from 1, that was swapped with each row in turn. Returns info.
int32_t real_lu(int64_t rows, int64_t columns, const double* a, double* factors, int32_t* pivots);

/// Solves `A X = B` for `columns` right-hand sides, and returns info.
int32_t real_solve(int64_t n, int64_t columns, const double* a, Structure structure, const double* b, double* x);

}  // namespace rush::ops
