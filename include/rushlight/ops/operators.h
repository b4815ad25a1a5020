#pragma once

#include <ostream>

#include "rushlight/core/value.h"
#include "rushlight/ops/functions.h"

// Every operator as a function, with the name, the overloads and the defaults that it has in PyTorch's C++ API:
// `randn({2, 3})`, `conv2d(x, weight)`, `max(x, 1)`, `add_out(sum, x, y)`. The comparisons give bool tensors.

namespace rush {

// They are templates so that, where they fit equally well, functions.h and a program's own functions come first.
#define RUSH_FUNCTION template <typename = void>
#include "rushlight/ops/operators.inc"

/// Prints the elements, abridged if there are many, and the type.
RUSH_FUNCTION std::ostream& operator<<(std::ostream& out, const Tensor& x) { return out << to_string(Value(x)); }
RUSH_FUNCTION std::ostream& operator<<(std::ostream& out, const Dims& dims) { return out << to_string(dims); }
RUSH_FUNCTION std::ostream& operator<<(std::ostream& out, DType dtype) { return out << name_of(dtype); }
#undef RUSH_FUNCTION

/// As for any two values, this compares tensors by identity. `a.equal(b)` compares their elements.
inline bool equal(const Tensor& a, const Tensor& b) { return equal(Value(a), Value(b)); }

}  // namespace rush
