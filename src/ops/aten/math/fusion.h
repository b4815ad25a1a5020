#pragma once

#include "kernels/epilogue.h"
#include "ops/dispatch/arguments.h"
#include "ops/dispatch/step.h"

namespace rush::ops {

/// The operands of a float32 product's epilogue.
class EpilogueOperands {
 public:
  /// `layout` is that in which the kernel writes its result, which has `channels` columns or channels.
  EpilogueOperands(Step& step, const Epilogue& epilogue, const TensorType& layout, int64_t channels);

  kernels::Epilogue operator()(const Memory& m) const {
    return {m.get<float>(scale_), m.get<float>(bias_), m.get<float>(residual_), activation_};
  }

 private:
  Operand scale_;
  Operand bias_;
  Operand residual_;
  kernels::Activation activation_;
};

}  // namespace rush::ops
