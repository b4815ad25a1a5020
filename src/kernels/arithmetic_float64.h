// Kernels over rows that are computed in float64. They run on the calling thread.
#pragma once

#include <cstdint>

#include "kernels/pointwise.h"

namespace rush::kernels::float64 {

/// Consecutive values, or one value that stands for all of them.
struct Row {
  const double* values;
  bool repeated = false;
};

/// `function` is one of the four of arithmetic, and `y` may be an argument.
void binary(Binary function, Row a, Row b, double* y, int64_t count);

/// What a comparison gives for each way in which two numbers can be ordered.
struct Comparison {
  bool if_less;
  bool if_equal;
  bool if_greater;
  bool if_unordered;
};

void compare(Comparison comparison, Row a, Row b, bool* y, int64_t count);

/// `pow` for float32, rounded from a result with some digits to spare. `y` is neither argument.
void power(kernels::Row base, kernels::Row exponent, float* y, int64_t count);

/// `pow`, to within 1 ulp. `y` may be an argument.
void power(Row base, Row exponent, double* y, int64_t count);

}  // namespace rush::kernels::float64
