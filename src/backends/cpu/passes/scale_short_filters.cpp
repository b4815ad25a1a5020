#include <utility>

#include "backends/cpu/passes/passes.h"
#include "rushlight/ops/functions.h"

namespace rush::cpu {

void scale_short_filters(Dataflow& dataflow) {
  // Beyond this, scaling the result is less than 1% of the work, and scaling the weights would slow the first call.
  constexpr int64_t kLongestFilter = 96;
  for (Instruction& instruction : dataflow.instructions) {
    if (!instruction.is("rush::convolution") || instruction["scale"].is_none()) continue;
    const Tensor weight = instruction["weight"].tensor();
    if (!is_constant(weight) || weight.numel() > kLongestFilter * weight.size(0)) continue;
    const Tensor factors = std::exchange(instruction["scale"], {}).tensor();
    instruction["weight"] = weight * view(factors, Dims::filled(weight.dim(), 1).with(0, weight.size(0)));
  }
}

}  // namespace rush::cpu
