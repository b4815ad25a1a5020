#pragma once

#include "ops/aten/linalg/elimination.h"
#include "rushlight/core/value.h"

namespace rush::ops {

/// The solutions of `A X = B`, or of `X A = B` unless `left`, and an info for each matrix of `a`. The zeros that
/// `structure` promises must be there.
Value solve_systems(const Tensor& a, const Tensor& b, bool left, bool check_errors, Structure structure);

}  // namespace rush::ops
