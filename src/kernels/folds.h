#pragma once

#include <cstdint>

#include "base/function_ref.h"

namespace rush::kernels {

// Reductions of float32 or float64 values along any axis. They are computed in float64.

/// How the values `x` of a line become one. `c` is the line's centre.
enum class Fold : uint8_t {
  Sum,           ///< Of `x`.
  Magnitudes,    ///< The sum of `|x|`.
  Squares,       ///< The sum of `(x - c)^2`.
  Exponentials,  ///< The sum of `exp(x - c)`, where `c` is the largest `x`. It means nothing unless that is finite.
  Maximum,       ///< NaN if any `x` is.
  Minimum,
};

/// A dense array `[outer, length, inner]`, whose lines run along the middle axis. They are numbered as `[outer,
/// inner]`.
struct FoldShape {
  int64_t outer;
  int64_t length;
  int64_t inner;
};

/// Some lines that are folded together. They stay in the cache from one fold to the next, unless they are long.
template <typename T>
struct Lines {
  static constexpr int64_t kMost = 512;

  const T* values;
  int64_t count;
  int64_t length;
  int64_t line_stride;
  int64_t step;  ///< Between the values of one line.
  int64_t first_number;
  int64_t number_step;

  T at(int64_t line, int64_t position) const { return values[line * line_stride + position * step]; }
  int64_t number(int64_t line) const { return first_number + line * number_step; }

  /// Writes a result for each line. Without `centres`, they are zero.
  void fold(Fold how, double* results, const double* centres = nullptr) const;
};

/// Covers all the lines of `x` with calls of `body`, on the context's threads.
template <typename T>
void for_each_lines(const FoldShape& shape, const T* x, FunctionRef<void(const Lines<T>&)> body);

}  // namespace rush::kernels
