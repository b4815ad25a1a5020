#pragma once

#include "backends/cuda/lowering/lowering.h"

namespace rush::cuda {

/// Lowers an instruction that has a formula, or a fused loop, to one kernel.
void lower_elementwise(Program& program, const Instruction& instruction);

/// Broadcasts and converts.
void copy(Program& program, const Tensor& to, const Tensor& from);

/// `x` in that layout, and where a library may read it. It is copied only if it has to be.
Tensor for_library(Program& program, const Tensor& x, const TensorType& layout);

}  // namespace rush::cuda
