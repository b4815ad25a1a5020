#include <utility>

#include "compiler/dataflow/dataflow.h"
#include "compiler/passes/convolutions.h"
#include "compiler/passes/passes.h"
#include "ops/dispatch/arguments.h"
#include "rushlight/ops/functions.h"

namespace rush::passes {

void scale_short_filters(Dataflow& dataflow) {
  // Beyond this the multiplication is less than 1% of the work, and each plan's copy of the weights would be large.
  constexpr int64_t kLongestFilter = 96;
  for (Instruction& instruction : dataflow.instructions) {
    if (instruction.op->name() != "rush::convolution") continue;
    const Tensor weight = instruction.args[Convolution::kWeight].tensor();
    ops::Epilogue epilogue = ops::Unbox<ops::Epilogue>::from(&instruction.args[Convolution::kEpilogue]);
    if (!epilogue.scale.defined() || !convert::is_constant(weight) || weight.numel() > kLongestFilter * weight.size(0))
      continue;
    const Tensor factors =
        view(std::exchange(epilogue.scale, {}), Dims::filled(weight.dim(), 1).with(0, weight.size(0)));
    instruction.args[Convolution::kWeight] = weight * factors;
    ops::box(epilogue, &instruction.args[Convolution::kEpilogue]);
  }
}

}  // namespace rush::passes
