#pragma once

#include "compiler/dataflow/dataflow.h"
#include "kernels/pointwise.h"

namespace rush::cuda {

/// An elementwise operator as a CUDA expression. Its first arguments are `a`, `b`, `c` and `d`, all of the type `T` in
/// which it computes: float, double or int64. `has_b` and so on are false for None.
struct Formula {
  /// The dtype that its arguments are converted to first.
  enum class Common : uint8_t { Result, Promoted, Bool };

  std::string_view names;
  size_t arity;
  std::string_view on_floats;
  std::string_view on_integers = on_floats;  ///< Empty if it takes none.
  Common common = Common::Result;
};

/// Null if the instruction has none. A copy and a write have one.
const Formula* find_formula(const compiler::Instruction& instruction);

/// The instruction's arguments that are `a`, `b` and so on.
std::span<const Value> operands_of(const compiler::Instruction& instruction);
DType common_dtype(const compiler::Instruction& instruction);
std::string_view expression_of(const compiler::Instruction& instruction);
/// Whether it divides integers.
bool may_fail(const compiler::Instruction& instruction);

/// An epilogue's function of the float `a`, with its parameters in `b` and `c`.
std::string_view expression_of(kernels::Unary function);

}  // namespace rush::cuda
