#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/dataflow/buffer_table.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/uses.h"

namespace rush::compiler {
namespace {

struct Intermediate {
  Instruction* maker = nullptr;  // Null unless the buffer could be computed inside a loop.
  int64_t reads = 0;
};

/// Grows a loop backwards from its last instruction, by those whose results nothing outside the loop reads.
class LoopBuilder {
 public:
  LoopBuilder(Instruction& last, const BufferTable<Intermediate>& buffers, const UpdateOrder& order)
      : last_(last), buffers_(buffers), order_(order) {
    add(last);
  }

  /// Puts the loop in the place of the last instruction, and marks the others for sweeping.
  void fuse() {
    while (members_.size() < kLongestLoopBody) {
      const auto next = std::ranges::find_if(arguments_, [&](const Argument& argument) { return can_join(argument); });
      if (next == arguments_.end()) break;
      Instruction& maker = *buffers_.at(next->view.storage().get()).maker;
      arguments_.erase(next);
      add(maker);
    }
    if (members_.size() == 1) return;

    Instruction loop{.op = &fused_loop_operator(),
                     .results = last_.results,
                     .origin = last_.origin,
                     .position = last_.position,
                     .is_elementwise = true,
                     .loop_dtype = last_.loop_dtype};
    loop.args.reserve(arguments_.size());
    for (const Argument& argument : arguments_) loop.args.emplace_back(argument.view);
    loop.body.reserve(members_.size());
    for (Instruction* member : std::views::reverse(members_)) {
      loop.label.append(loop.label.empty() ? "" : "+").append(member->label);
      loop.prefers_other_layout |= member->prefers_other_layout;
      loop.body.push_back(std::exchange(*member, {}));
    }
    last_ = std::move(loop);
  }

 private:
  struct Argument {
    Tensor view;
    int64_t reads;
  };

  auto find(const Tensor& x) {
    return std::ranges::find_if(arguments_, [&](const Argument& known) { return is_same_view(known.view, x); });
  }

  void add(Instruction& member) {
    members_.push_back(&member);
    for_each_tensor(member, [&](const Tensor& x) {
      const auto known = find(x);
      known == arguments_.end() ? arguments_.push_back({x, 1}) : void(++known->reads);
    });
  }

  bool can_join(const Argument& argument) {
    const Tensor& x = argument.view;
    // A result that is broadcast would be computed over and over, so it stays outside.
    if (is_constant(x) || x.sizes() != last_.results[0].sizes()) return false;
    const auto [maker, reads] = buffers_.at(x.storage().get());
    if (maker == nullptr || reads != argument.reads || !is_same_view(x, maker->results[0])) return false;
    if (maker->loop_dtype != last_.loop_dtype) return false;
    size_t argument_count = arguments_.size() - 1;
    for_each_tensor(*maker, [&](const Tensor& read) { argument_count += find(read) == arguments_.end() ? 1 : 0; });
    return argument_count <= kMostLoopArguments && order_.can_move(*maker, last_);
  }

  Instruction& last_;
  const BufferTable<Intermediate>& buffers_;
  const UpdateOrder& order_;
  RecycledVector<Instruction*> members_;  // Each comes after all that read its result.
  RecycledVector<Argument> arguments_;
};

}  // namespace

void fuse_elementwise(Dataflow& dataflow) {
  const Buffers pinned = pinned_buffers(dataflow);
  const UpdateOrder order(dataflow);
  BufferTable<Intermediate> buffers(dataflow.instructions.size());
  for (Instruction& instruction : dataflow.instructions) {
    look_ahead(dataflow, instruction);
    for_each_tensor(instruction, [&](const Tensor& x) {
      if (!is_constant(x)) ++buffers[x.storage().get()].reads;
    });
    const Storage* result = instruction.results[0].storage().get();
    if (instruction.is_elementwise && !pinned.contains(result)) buffers[result].maker = &instruction;
  }
  for (Instruction& last : std::views::reverse(dataflow.instructions)) {
    look_ahead(dataflow, last, -1);
    if (last.op != nullptr && last.is_elementwise) LoopBuilder(last, buffers, order).fuse();
  }
  sweep(dataflow);
}

}  // namespace rush::compiler
