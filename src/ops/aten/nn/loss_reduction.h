#pragma once

#include "base/check.h"
#include "rushlight/ops/functions.h"

namespace rush::ops {

/// PyTorch's numbers for a loss's `reduction`.
enum LossReduction : int64_t { kNone = 0, kMean = 1, kSum = 2 };

/// The losses themselves, their mean or their sum, as `dtype`.
inline Tensor reduce(const Tensor& losses, int64_t reduction, DType dtype) {
  check(reduction >= kNone && reduction <= kSum, "the reduction must be 0, 1 or 2, but it is {}", reduction);
  return to(reduction == kMean ? mean(losses) : reduction == kSum ? sum(losses) : losses, dtype);
}

}  // namespace rush::ops
