#pragma once

#include <cstdint>

namespace rush::ops::dense {

/// `A = U diag(values) Vh` for one column-major matrix of double or std::complex<double>, with the values descending.
/// `u` and `vh` are both null or both set, and are square if `full`. Throws for a matrix that isn't finite.
template <typename T>
void svd(int64_t rows, int64_t columns, const T* a, bool full, T* u, double* values, T* vh);

}  // namespace rush::ops::dense
