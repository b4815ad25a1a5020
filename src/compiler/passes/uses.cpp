#include "compiler/passes/uses.h"

#include <utility>

#include "core/layout.h"

namespace rush::passes {

std::unordered_set<const Storage*> escaping_buffers(const convert::Dataflow& dataflow) {
  std::unordered_set<const Storage*> buffers;
  for (const auto& output : dataflow.outputs) buffers.insert(output.get());
  for (const convert::Update& update : dataflow.updates) buffers.insert(update.contents.storage().get());
  return buffers;
}

std::unordered_map<const Storage*, std::vector<Tensor>> views_by_buffer(const convert::Dataflow& dataflow) {
  std::unordered_map<const Storage*, std::vector<Tensor>> views(dataflow.instructions.size());
  for (const convert::Instruction& instruction : dataflow.instructions) {
    for_each_tensor(instruction, [&](const Tensor& x) {
      if (!convert::is_constant(x)) views[x.storage().get()].push_back(x);
    });
  }
  return views;
}

bool reads_as_made(const convert::Instruction& consumer, const convert::Instruction& producer) {
  const Tensor& seen = consumer.args[0].tensor();
  const Tensor& made = producer.results[0];
  return seen.storage() == made.storage() && seen.dtype() == made.dtype() && seen.sizes() == made.sizes() &&
         lies_as(seen.type(), made.strides());
}

void sweep(convert::Dataflow& dataflow) {
  std::erase_if(dataflow.instructions,
                [](const convert::Instruction& instruction) { return instruction.op == nullptr; });
}

void fuse_into_producers(convert::Dataflow& dataflow, FunctionRef<bool(const convert::Instruction&)> is_producer,
                         Absorb absorb) {
  if (std::ranges::none_of(dataflow.instructions, is_producer)) return;
  const std::unordered_set<const Storage*> escaping = escaping_buffers(dataflow);
  auto views = views_by_buffer(dataflow);
  std::unordered_map<const Storage*, convert::Instruction*> products;  // By result, if one view is all that needs it.
  for (convert::Instruction& instruction : dataflow.instructions) {
    for (size_t position = 0; position < instruction.args.size(); ++position) {
      if (!instruction.args[position].is_tensor()) continue;
      const auto found = products.find(instruction.args[position].tensor().storage().get());
      if (found == products.end()) continue;
      convert::Instruction& product = *found->second;
      if (!absorb(product, instruction, position)) continue;
      // The product takes the consumer's place, where a residual is sure to be ready.
      products.erase(found);
      instruction = std::exchange(product, {});
      break;
    }
    if (!is_producer(instruction)) continue;
    const Storage* buffer = instruction.results[0].storage().get();
    if (views[buffer].size() == 1 && !escaping.contains(buffer)) products[buffer] = &instruction;
  }
  sweep(dataflow);
}

}  // namespace rush::passes
