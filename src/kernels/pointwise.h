#pragma once

#include <cstdint>

namespace rush::kernels {

/// The float32 functions of one argument that have vector code. All treat NaN and infinities as PyTorch does.
enum class Unary : uint8_t {
  Identity,
  Clamp,      ///< To `[alpha, beta]`. ReLU is a clamp to `[0, inf]`.
  LeakyRelu,  ///< `alpha * x` below zero.
  Elu,        ///< `alpha * (exp(x) - 1)` up to zero, and `beta * x` above.
  Sigmoid,
  Tanh,
  Silu,
  Gelu,
  GeluTanh,
  HardSigmoid,
  HardSwish,
  Exp,
  Log,
  Sin,
  Cos,
  Erf,
  Sqrt,
  Rsqrt,
  Abs,
  Negate,
  Mish,
  Softplus,  ///< `log(1 + exp(alpha * x)) / alpha`, or `x` where `alpha * x` is above `beta`.
};

struct Activation {
  Unary function = Unary::Identity;
  float alpha = 0;
  float beta = 0;
};

enum class Binary : uint8_t { Add, Subtract, Multiply, Divide, Maximum, Minimum, Prelu };

/// An argument of a row kernel: consecutive values, or one value that stands for all of them.
struct Row {
  const float* values;
  bool repeated = false;
};

// These run on the calling thread, and `y` may be one of the arguments.

void unary(const Activation& activation, const float* x, float* y, int64_t count);
void binary(Binary function, Row a, Row b, float* y, int64_t count);
/// `y = a * b + c`.
void multiply_add(Row a, Row b, Row c, float* y, int64_t count);
/// `y = condition != 0 ? a : b`.
void select(Row condition, Row a, Row b, float* y, int64_t count);

}  // namespace rush::kernels
