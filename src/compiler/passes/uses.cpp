#include "compiler/passes/uses.h"

#include <algorithm>
#include <utility>

#include "compiler/dataflow/buffer_table.h"
#include "core/layout.h"

namespace rush::compiler {

Buffers escaping_buffers(const Dataflow& dataflow) {
  Buffers buffers;
  for (const Tensor& input : dataflow.inputs) buffers.insert(input.storage().get());
  for (const auto& output : dataflow.outputs) buffers.insert(output.get());
  for (const Instruction& instruction : dataflow.instructions) {
    if (instruction.is_update() && buffers.contains(instruction.args[0].tensor().storage().get())) {
      buffers.insert(instruction.results[0].storage().get());
    }
  }
  return buffers;
}

Buffers pinned_buffers(const Dataflow& dataflow) {
  Buffers buffers;
  for (const auto& output : dataflow.outputs) buffers.insert(output.get());
  for (const Instruction& instruction : dataflow.instructions) {
    if (!instruction.is_update()) continue;
    buffers.insert({instruction.args[0].tensor().storage().get(), instruction.results[0].storage().get()});
  }
  return buffers;
}

std::unordered_map<const Storage*, std::vector<Tensor>> views_by_buffer(const Dataflow& dataflow) {
  std::unordered_map<const Storage*, std::vector<Tensor>> views(dataflow.instructions.size());
  for (const Instruction& instruction : dataflow.instructions) {
    for_each_tensor(instruction, [&](const Tensor& x) {
      if (!is_constant(x)) views[x.storage().get()].push_back(x);
    });
  }
  return views;
}

UpdateOrder::UpdateOrder(const Dataflow& dataflow) {
  for (const Instruction& instruction : dataflow.instructions) {
    if (instruction.is_update()) overwritten_at_[instruction.args[0].tensor().storage().get()] = instruction.position;
  }
}

bool UpdateOrder::can_move(const Instruction& instruction, const Instruction& to) const {
  if (overwritten_at_.empty()) return true;
  bool can = true;
  for_each_tensor(instruction, [&](const Tensor& x) {
    const auto found = overwritten_at_.find(x.storage().get());
    can = can && (found == overwritten_at_.end() || found->second > to.position);
  });
  return can;
}

bool reads_as_made(const Instruction& consumer, const Instruction& producer) {
  const Tensor& seen = consumer.args[0].tensor();
  const Tensor& made = producer.results[0];
  return seen.storage() == made.storage() && seen.dtype() == made.dtype() && seen.sizes() == made.sizes() &&
         lies_as(seen.type(), made.strides());
}

void sweep(Dataflow& dataflow) {
  std::erase_if(dataflow.instructions, [](const Instruction& instruction) { return instruction.op == nullptr; });
}

void fuse_into_producers(Dataflow& dataflow, FunctionRef<bool(const Instruction&)> is_producer, Absorb absorb) {
  if (std::ranges::none_of(dataflow.instructions, is_producer)) return;
  const Buffers pinned = pinned_buffers(dataflow);
  const UpdateOrder order(dataflow);
  BufferTable<int64_t> reads(dataflow.instructions.size());
  for (const Instruction& instruction : dataflow.instructions) {
    for_each_tensor(instruction, [&](const Tensor& x) {
      if (!is_constant(x)) ++reads[x.storage().get()];
    });
  }
  BufferTable<Instruction*> producers;  // By result, if one view is all that needs it.
  for (Instruction& instruction : dataflow.instructions) {
    for (size_t index = 0; index < instruction.args.size(); ++index) {
      if (!instruction.args[index].is_tensor()) continue;
      const auto found = producers.find(instruction.args[index].tensor().storage().get());
      if (found == producers.end()) continue;
      Instruction& producer = *found->second;
      const uint32_t position = instruction.position;
      if (!order.can_move(producer, instruction) || !absorb(producer, instruction, index)) continue;
      // The producer takes the consumer's place, where the consumer's other arguments are sure to be ready.
      producers.erase(found);
      instruction = std::exchange(producer, {});
      instruction.position = position;
      break;
    }
    if (!is_producer(instruction)) continue;
    const Storage* buffer = instruction.results[0].storage().get();
    if (reads[buffer] == 1 && !pinned.contains(buffer)) producers[buffer] = &instruction;
  }
  sweep(dataflow);
}

}  // namespace rush::compiler
