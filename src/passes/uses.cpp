#include "passes/uses.h"

namespace rush::passes {

std::unordered_set<const Storage*> escaping_buffers(const convert::Dataflow& dataflow) {
  std::unordered_set<const Storage*> buffers;
  for (const auto& output : dataflow.outputs) buffers.insert(output.get());
  for (const convert::Update& update : dataflow.updates) buffers.insert(update.contents.storage().get());
  return buffers;
}

std::unordered_map<const Storage*, std::vector<Tensor>> views_by_buffer(const convert::Dataflow& dataflow) {
  std::unordered_map<const Storage*, std::vector<Tensor>> views;
  for (const convert::Instruction& instruction : dataflow.instructions) {
    for_each_tensor(instruction, [&](const Tensor& x) {
      if (!convert::is_constant(x)) views[x.storage().get()].push_back(x);
    });
  }
  return views;
}

void sweep(convert::Dataflow& dataflow) {
  std::erase_if(dataflow.instructions,
                [](const convert::Instruction& instruction) { return instruction.op == nullptr; });
}

}  // namespace rush::passes
