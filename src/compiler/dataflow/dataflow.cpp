#include "compiler/dataflow/dataflow.h"

#include <algorithm>
#include <unordered_map>

#include "core/format.h"
#include "core/storage.h"

namespace rush::convert {

void look_ahead(const Dataflow& dataflow, const Instruction& current, int direction) {
  // Each link of the chain from an instruction to a buffer is asked for a few instructions after the one before.
  const auto ahead = [&](int64_t distance) -> const Instruction& {
    const int64_t position = &current - dataflow.instructions.data() + distance * direction;
    return dataflow.instructions[std::clamp<int64_t>(position, 0, dataflow.instructions.size() - 1)];
  };
  const auto for_tensors = [](const Instruction& instruction, const auto& visit) {
    for (const Tensor& x : instruction.results) visit(x);
    for (const Value& arg : instruction.args) {
      if (arg.is_tensor()) visit(arg.tensor());
    }
  };
  __builtin_prefetch(ahead(12).args.data());
  __builtin_prefetch(ahead(12).results.data());
  for_tensors(ahead(8), [](const Tensor& x) {
    for (const int offset : {0, 64, 128, 192}) __builtin_prefetch(static_cast<const char*>(x.identity()) + offset);
  });
  for_tensors(ahead(4), [](const Tensor& x) {
    for (const int offset : {-16, 48, 96})
      __builtin_prefetch(reinterpret_cast<const char*>(x.storage().get()) + offset);
  });
}

bool is_constant(const Tensor& tensor) { return !tensor.storage()->is_symbolic(); }

void for_each_tensor(const Instruction& instruction, FunctionRef<void(const Tensor&)> visit) {
  for (const Value& arg : instruction.args) for_each_tensor(arg, visit);
}

std::string to_string(const Dataflow& dataflow) {
  std::unordered_map<const Storage*, size_t> numbers;
  const auto name = [&](const Storage* buffer) {
    return fmt::format("%{}", numbers.emplace(buffer, numbers.size()).first->second);
  };
  const auto show = [&](const Tensor& x) {
    const std::string strides = x.is_contiguous() ? "" : fmt::format("/{}", x.strides());
    return fmt::format("{}: {}{}", is_constant(x) ? "const" : name(x.storage().get()), x.type(), strides);
  };
  std::string text = fmt::format("inputs {}\n", join(dataflow.inputs, show));
  for (const Instruction& instruction : dataflow.instructions) {
    std::vector<Tensor> operands;
    for_each_tensor(instruction, [&](const Tensor& x) { operands.push_back(x); });
    text += fmt::format("{} = {}({})\n", join(instruction.results, show), instruction.label, join(operands, show));
  }
  for (const Update& update : dataflow.updates) text += fmt::format("%{} <- {}\n", update.input, show(update.contents));
  return text +
         fmt::format("outputs {}\n", join(dataflow.outputs, [&](const auto& buffer) { return name(buffer.get()); }));
}

}  // namespace rush::convert
