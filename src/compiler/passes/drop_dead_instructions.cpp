#include <algorithm>
#include <ranges>

#include "compiler/dataflow/kept.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/uses.h"
#include "ops/dispatch/table.h"

namespace rush::compiler {
namespace {

/// An integer argument may be an index out of range or a divisor of zero, and the error is an effect too.
bool may_fail(const Instruction& instruction) {
  bool reads_integers = false;
  for_each_tensor(instruction, [&](const Tensor& x) {
    reads_integers |= !is_constant(x) && (x.dtype() == DType::Int64 || x.dtype() == DType::Int32);
  });
  return reads_integers && !instruction.is("rush::copy") && !instruction.is("rush::write");
}

/// A random instruction stays, so that a seed gives the same numbers with plans and without.
bool has_effect(const Instruction& instruction) {
  return instruction.op->kind == ops::Operator::Kind::Random || is_keep(instruction) || may_fail(instruction);
}

/// Finding where the extremes are takes longer than finding them.
void drop_positions(Instruction& extremes) {
  std::vector<Value> bound;
  extremes.op = ops::OperatorTable::builtin().resolve("rush::extreme_values", ops::Args(extremes.args), bound);
  extremes.results.pop_back();
}

}  // namespace

void drop_dead_instructions(Dataflow& dataflow) {
  Buffers needed = escaping_buffers(dataflow);
  const auto is_needed = [&](const Tensor& x) { return needed.contains(x.storage().get()); };
  for (auto& instruction : std::views::reverse(dataflow.instructions)) {
    look_ahead(dataflow, instruction, -1);
    if (std::ranges::any_of(instruction.results, is_needed) || has_effect(instruction)) {
      if (instruction.results.size() == 2 && instruction.is("rush::extremes") && !is_needed(instruction.results[1]))
        drop_positions(instruction);
      for (const Tensor& x : instruction.results) needed.erase(x.storage().get());  // That keeps the set small.
      for_each_tensor(instruction, [&](const Tensor& x) {
        if (!is_constant(x)) needed.insert(x.storage().get());
      });
    } else {
      instruction.op = nullptr;
    }
  }
  sweep(dataflow);
}

}  // namespace rush::compiler
