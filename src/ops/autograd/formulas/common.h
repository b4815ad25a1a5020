#pragma once

// What a file of formulas includes.

#include "ops/autograd/rules.h"

namespace rush::autograd {

using ops::call;

/// The formulas of a parameter that the result follows exactly, and of one that it is locally constant in.
inline Tensor unchanged(const Tensor& g) { return g; }
Tensor flat(const Tensor& g);

/// The gradient of a holomorphic function is the conjugate of its derivative. A real argument comes back as it is.
Tensor conjugate(const Tensor& x);
/// The conjugate transpose of each matrix.
Tensor adjoint(const Tensor& x);

/// A tensor or a number, as a tensor in the dtype of `g`.
Tensor operand_like(const Value& operand, const Tensor& g);
/// `a / b`, and 0 where `b` is. Its own gradient is finite there too.
Tensor quotient_or_zero(const Tensor& a, const Tensor& b);
/// `g` where `x` is strictly between the bounds, or is NaN, and else 0.
Tensor gate(const Tensor& g, const Tensor& x, std::optional<double> low, std::optional<double> high);

/// The result of reducing `dims`, or all if there are none, with the dimensions of `sizes` that it lost put back as 1.
Tensor unreduced(const Tensor& x, const Dims& sizes, const Dims& dims);

}  // namespace rush::autograd
