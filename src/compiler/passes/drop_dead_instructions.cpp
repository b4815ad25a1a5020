#include <algorithm>
#include <ranges>

#include "compiler/passes/passes.h"
#include "compiler/passes/uses.h"

namespace rush::compiler {

void drop_dead_instructions(Dataflow& dataflow) {
  Buffers needed = escaping_buffers(dataflow);
  const auto is_needed = [&](const Tensor& x) { return needed.contains(x.storage().get()); };
  for (auto& instruction : std::views::reverse(dataflow.instructions)) {
    look_ahead(dataflow, instruction, -1);
    // A random instruction stays, so that a seed gives the same numbers with plans and without.
    if (instruction.op->kind == ops::Operator::Kind::Random || std::ranges::any_of(instruction.results, is_needed)) {
      for (const Tensor& x : instruction.results) needed.erase(x.storage().get());  // That keeps the set small.
      for_each_tensor(instruction, [&](const Tensor& x) { needed.insert(x.storage().get()); });
    } else {
      instruction.op = nullptr;
    }
  }
  sweep(dataflow);
}

}  // namespace rush::compiler
