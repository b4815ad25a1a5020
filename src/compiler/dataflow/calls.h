// Makes instructions from calls of primitives.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/dataflow/dataflow.h"

namespace rush::compiler {

/// A call with a new buffer for each result. It has no place in a program yet. Throws if the arguments don't fit.
Instruction make_instruction(const ops::Operator& op, std::vector<Value> args);
/// The same for a built-in primitive, with a value for each of its parameters.
Instruction make_instruction(std::string_view name, std::vector<Value> args);
/// A copy of `source` that has the given dtype and layout.
Instruction make_copy(const Tensor& source, const TensorType& type);

}  // namespace rush::compiler
