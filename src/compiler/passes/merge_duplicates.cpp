#include <algorithm>

#include "compiler/dataflow/buffer_table.h"
#include "compiler/dataflow/call_key.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/uses.h"

namespace rush::compiler {

void merge_duplicates(Dataflow& dataflow) {
  const Buffers pinned = pinned_buffers(dataflow);
  const UpdateOrder order(dataflow);
  WithArena<std::pmr::unordered_map<std::pmr::string, const Instruction*>> first_of(dataflow.instructions.size());
  std::string key;
  std::unordered_map<const Storage*, std::shared_ptr<Storage>> replacement;
  const auto replace = [&](const Tensor& x) {
    const auto found = replacement.find(x.storage().get());
    return found == replacement.end() ? x : Tensor(found->second, x.type(), x.offset());
  };
  const auto is_pinned = [&](const Tensor& x) { return pinned.contains(x.storage().get()); };
  const auto is_overwritten = [&](const Tensor& x) { return order.is_overwritten(*x.storage()); };

  for (Instruction& instruction : dataflow.instructions) {
    look_ahead(dataflow, instruction);
    if (!replacement.empty()) replace_arguments(instruction, replace);
    if (instruction.op->kind != ops::Operator::Kind::Primitive || instruction.is_fused_loop()) continue;
    if (std::ranges::any_of(instruction.results, is_overwritten)) continue;
    key.clear();
    append_to_key(key, *instruction.op, instruction.args);
    const auto [first, is_new] = first_of.emplace(key, &instruction);
    if (is_new || std::ranges::any_of(instruction.results, is_pinned)) continue;
    for (size_t i = 0; i < instruction.results.size(); ++i) {
      replacement[instruction.results[i].storage().get()] = first->second->results[i].storage();
    }
    instruction.op = nullptr;
  }
  sweep(dataflow);
}

}  // namespace rush::compiler
