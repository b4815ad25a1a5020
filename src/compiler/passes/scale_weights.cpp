#include <utility>

#include "compiler/passes/passes.h"
#include "rushlight/ops/functions.h"

namespace rush::compiler {

void scale_weights(Dataflow& dataflow, FunctionRef<bool(const Instruction&)> pays) {
  for (Instruction& product : dataflow.instructions) {
    if ((!product.is("rush::convolution") && !product.is("rush::linear")) || product["scale"].is_none()) continue;
    const Tensor weight = product["weight"].tensor();
    if (!is_constant(weight) || !pays(product)) continue;
    const Tensor factors = std::exchange(product["scale"], {}).tensor();
    product["weight"] = weight * view(factors, Dims::filled(weight.dim(), 1).with(0, weight.size(0)));
  }
}

}  // namespace rush::compiler
