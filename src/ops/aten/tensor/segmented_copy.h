#pragma once

#include <vector>

#include "ops/dispatch/step.h"
#include "rushlight/core/value.h"

namespace rush::ops {

/// Consecutive positions along one dimension of a result, and where along that dimension of the input they come from.
struct Segment {
  int64_t count;
  int64_t from = 0;
  int64_t step = 1;    ///< -1 mirrors, and 0 repeats.
  bool blank = false;  ///< It comes from nowhere, and is filled with a number.
};

/// For each dimension, the segments that make it up, in order.
using Segmentation = std::vector<std::vector<Segment>>;

/// The segmentation that is `x` as it stands.
Segmentation whole(const Tensor& x);

/// Prepares a kernel that makes `to`, laid out as `written`, from `x` with one strided copy for each box of segments.
/// It skips a box that lies in its place already, which a plan may arrange.
void prepare_segmented_copy(Step& step, const Tensor& x, const Segmentation& segments, Operand to,
                            const TensorType& written, const Value& filler = 0);

}  // namespace rush::ops
