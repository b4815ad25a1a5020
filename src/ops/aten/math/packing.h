#pragma once

#include "ops/dispatch/step.h"

namespace rush::ops {

/// A `[outputs, inputs]` weight, packed as the right-hand side of `kernels::matmul`.
Operand packed_weight(Step& step, const Tensor& weight);

}  // namespace rush::ops
