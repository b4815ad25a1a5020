#pragma once

#include <cstdint>

namespace rush::kernels {

// Elementary functions in float32 and float64, from one source. The float32 ones that products apply in their epilogues
// are tuned apart, in pointwise.h. These run on the calling thread, and the result may be an argument.

enum class Elementary : uint8_t {
  Sqrt,
  Rsqrt,
  Exp,
  Exp2,
  Expm1,
  Log,
  Log2,
  Log10,
  Log1p,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Sigmoid,
  LogSigmoid,
  Silu,
  Mish,
  Erf,
  Gelu,
  Floor,
  Ceil,
  Trunc,
  Round,
};

/// Vector code takes the ordinary arguments. It leaves NaN, infinities, poles and the edges of the range to `exact`.
void elementary(Elementary function, float (*exact)(float), const float* x, float* y, int64_t count);
void elementary(Elementary function, double (*exact)(double), const double* x, double* y, int64_t count);

/// `log(1 + exp(beta x)) / beta`, or `x` itself where `beta x` is above the threshold.
void softplus(double beta, double threshold, const double* x, double* y, int64_t count);

/// The angles of the points `(x, y)`, as by `atan2`.
void angles(const float* y, const float* x, float* result, int64_t count);
void angles(const double* y, const double* x, double* result, int64_t count);

}  // namespace rush::kernels
