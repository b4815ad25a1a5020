// Kernels over rows of integers and bools, in their own widths. They run on the calling thread.
#pragma once

#include <cstdint>

namespace rush::kernels {

/// A `Bool` is a byte, which counts as 1 unless it is 0.
enum class Element : uint8_t { Bool, UInt8, Int8, Int16, Int32, Int64, Float32, Float64 };

/// Results wrap around. A shift by a negative or too large count leaves only the sign. Comparisons give bools.
enum class IntegerFunction : uint8_t {
  Add,
  Subtract,
  Multiply,
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  Minimum,
  Maximum,
  Magnitude,  ///< Of the first argument.
  Less,
  LessOrEqual,
  Equal,
  NotEqual,
};

constexpr bool is_comparison(IntegerFunction function) { return function >= IntegerFunction::Less; }

/// Consecutive values, or one value that stands for all of them.
struct AnyRow {
  const void* values;
  bool repeated = false;
};

/// `y` may be an argument.
using RowKernel = void (*)(AnyRow a, AnyRow b, void* y, int64_t count);
RowKernel integer_kernel(IntegerFunction function, Element element);

void clamp_integers(Element element, AnyRow x, AnyRow low, AnyRow high, void* y, int64_t count);

/// The kernel for a division of `Int32` values by others that aren't 0. The quotient is floored or truncated.
RowKernel division_kernel(bool floors, bool gives_remainder);

/// Folds `count > 0` consecutive values into one, with `Minimum` or `Maximum`, or with `Add` for `Int64` and `Bool`.
using IntegerFold = int64_t (*)(const void* values, int64_t count);
IntegerFold integer_fold(IntegerFunction function, Element element);

/// Casts as many values as suit its vectors, which may be none, and returns that number. It stops before a float that
/// an `Int32` can't hold, if it is to become an integer.
int64_t cast(Element to_element, void* to, Element from_element, const void* from, int64_t count);

}  // namespace rush::kernels
