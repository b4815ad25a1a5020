#include "compiler/dataflow/kept.h"

#include <algorithm>
#include <unordered_map>

#include "base/fork.h"
#include "compiler/dataflow/buffer_table.h"
#include "compiler/dataflow/calls.h"
#include "ops/dispatch/step.h"

namespace rush::compiler {
namespace {

Instruction copy_instruction(const Tensor& x, const Instruction& place) {
  Instruction copy = make_copy(x, TensorType::contiguous(x.dtype(), x.sizes()));
  copy.origin = place.origin;
  copy.position = place.position;
  return copy;
}

}  // namespace

const ops::Operator& keep_operator() {
  return made_once([] {
    ops::Operator op = ops::parse_schema("rush::keep(Tensor[] views) -> Tensor");
    op.kind = ops::Operator::Kind::Primitive;
    op.prepare = [](ops::Step& step, ops::Args) { step.output(DType::UInt8, {0}); };
    return op;
  });
}

Kept make_outputs_of_kept(Dataflow& dataflow) {
  if (dataflow.instructions.empty() || !is_keep(dataflow.instructions.back())) return {};
  const Instruction keep = std::move(dataflow.instructions.back());
  dataflow.instructions.pop_back();

  BufferTable<std::shared_ptr<Storage>> first_versions;
  const auto first_version = [&](const Tensor& x) {
    const auto found = first_versions.find(x.storage().get());
    return found != first_versions.end() ? found->second : x.storage();
  };
  for (const Instruction& instruction : dataflow.instructions) {
    if (instruction.is_update())
      first_versions[instruction.results[0].storage().get()] = first_version(instruction.args[0].tensor());
  }
  BufferSet callers;
  for (const Tensor& input : dataflow.inputs) callers.insert(input.storage().get());
  for (const std::shared_ptr<Storage>& output : dataflow.outputs) callers.insert(output.get());

  Kept kept;
  BufferTable<size_t> numbers;
  for (const Value& view : keep["views"].items()) {
    Tensor x = view.tensor();
    // A pass has found the same values in memory that the caller is free to overwrite.
    if (callers.contains(first_version(x).get()))
      x = dataflow.instructions.emplace_back(copy_instruction(x, keep)).results[0];
    const std::shared_ptr<Storage> buffer = first_version(x);
    const auto [number, is_new] = numbers.emplace(buffer.get(), kept.buffer_sizes.size());
    if (is_new) kept.buffer_sizes.push_back(dataflow.outputs.emplace_back(buffer)->size());
    kept.views.push_back({number->second, x.type(), x.offset()});
  }
  return kept;
}

}  // namespace rush::compiler
