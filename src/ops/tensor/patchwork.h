#pragma once

#include <vector>

#include "ops/step.h"
#include "rushlight/core/value.h"

namespace rush::ops {

/// Consecutive positions along one dimension of a result, and where along that dimension of the input they come from.
struct Stretch {
  int64_t count;
  int64_t from = 0;
  int64_t step = 1;    ///< -1 mirrors, and 0 repeats.
  bool blank = false;  ///< It comes from nowhere, and is filled with a number.
};

/// For each dimension, the stretches that make it up, in order.
using Patchwork = std::vector<std::vector<Stretch>>;

/// The patchwork that is `x` as it stands.
Patchwork whole(const Tensor& x);

/// Prepares a kernel that makes `to`, laid out as `written`, from `x` with one strided copy for each box of stretches.
void prepare_patchwork(Step& step, const Tensor& x, const Patchwork& stretches, Operand to, const TensorType& written,
                       const Value& filler = 0);

}  // namespace rush::ops
