#include <algorithm>

#include "compiler/passes/passes.h"
#include "compiler/passes/uses.h"
#include "core/layout.h"

namespace rush::compiler {
namespace {

bool changes_nothing(const Instruction& instruction) {
  if (!instruction.is("rush::copy")) return false;
  const Tensor& x = instruction["self"].tensor();
  const Tensor& y = instruction.results[0];
  // A copy makes each flag 0 or 1, whatever byte held it.
  return !is_constant(x) && x.dtype() == y.dtype() && x.dtype() != DType::Bool && x.sizes() == y.sizes() &&
         y.numel() > 0 && lies_as(x.type(), y.strides());
}

}  // namespace

void drop_copies(Dataflow& dataflow) {
  if (std::ranges::none_of(dataflow.instructions, changes_nothing)) return;
  const Buffers pinned = pinned_buffers(dataflow);
  const UpdateOrder order(dataflow);
  auto views = views_by_buffer(dataflow);
  std::unordered_map<const Storage*, Tensor> sources;
  std::vector<Instruction> dropped;  // Their buffers are keys, so they must not be freed yet.
  for (Instruction& instruction : dataflow.instructions) {
    replace_arguments(instruction, [&](const Tensor& x) {
      const auto source = sources.find(x.storage().get());
      return source == sources.end() ? x
                                     : Tensor(source->second.storage(), x.type(), source->second.offset() + x.offset());
    });
    if (!changes_nothing(instruction)) continue;
    const Tensor& source = instruction["self"].tensor();
    const Storage* copy = instruction.results[0].storage().get();
    const auto has_its_dtype = [&](const Tensor& view) { return view.dtype() == source.dtype(); };
    if (pinned.contains(copy) || order.is_overwritten(*source.storage()) ||
        !std::ranges::all_of(views[copy], has_its_dtype))
      continue;
    sources[copy] = source;
    dropped.push_back(std::exchange(instruction, {}));
  }
  sweep(dataflow);
}

}  // namespace rush::compiler
