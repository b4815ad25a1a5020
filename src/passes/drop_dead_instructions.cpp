#include <algorithm>

#include "passes/passes.h"
#include "passes/uses.h"

namespace rush::passes {

void drop_dead_instructions(Dataflow& dataflow) {
  std::unordered_set<const Storage*> needed = escaping_buffers(dataflow);
  const auto is_needed = [&](const Tensor& x) { return needed.contains(x.storage().get()); };
  for (auto it = dataflow.instructions.rbegin(); it != dataflow.instructions.rend(); ++it) {
    // A random instruction stays, so that a seed gives the same numbers with plans and without.
    if (it->op->kind == ops::Operator::Kind::Random || std::any_of(it->results.begin(), it->results.end(), is_needed)) {
      for_each_tensor(*it, [&](const Tensor& x) { needed.insert(x.storage().get()); });
    } else {
      it->op = nullptr;
    }
  }
  sweep(dataflow);
}

}  // namespace rush::passes
