#include <algorithm>

#include "compiler/dataflow/buffer_table.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/uses.h"
#include "ops/dispatch/formula.h"
#include "ops/dispatch/step.h"

namespace rush::passes {
namespace {

struct Intermediate {
  Instruction* maker = nullptr;  // Null unless the buffer could be computed on the way.
  int64_t reads = 0;
};

ops::Elementwise elementwise_work(const Instruction& instruction) {
  ops::Step step;
  instruction.op->prepare(step, instruction.args);
  return std::move(step.elementwise).value();
}

/// An elementwise instruction, and those whose results are read by nothing but it and each other.
class Chain {
 public:
  Chain(Instruction& last, const convert::BufferTable<Intermediate>& buffers) : last_(last), buffers_(buffers) {
    note_reads(last);
  }

  /// Makes the last instruction do the work of all, and marks the others for sweeping.
  void fuse(Dataflow& dataflow) {
    Instruction* link = next_link();
    if (link == nullptr) return;
    ops::Formula formula(elementwise_work(last_));
    for (; link != nullptr && formula.expand(link->results[0], elementwise_work(*link)); link = next_link()) {
      note_reads(*link);
      last_.label = link->label + "+" + last_.label;
      last_.prefers_other_layout |= link->prefers_other_layout;
      link->op = nullptr;
    }
    const std::vector<Tensor> operands = formula.operands();
    last_.args.assign(operands.begin(), operands.end());
    last_.op = dataflow.operators.emplace_back(formula.to_operator()).get();
  }

 private:
  void note_reads(const Instruction& instruction) {
    for_each_tensor(instruction, [&](const Tensor& x) {
      if (!convert::is_constant(x)) reads_.push_back(x);
    });
  }

  /// A result that is broadcast would be computed over and over, so it stays outside.
  Instruction* next_link() const {
    for (const Tensor& x : reads_) {
      const auto [maker, reads] = buffers_.at(x.storage().get());
      if (maker == nullptr || maker->op == nullptr || x.sizes() != last_.results[0].sizes()) continue;
      const auto is_whole = [&made = maker->results[0]](const Tensor& seen) {
        return seen.storage() == made.storage() && seen.type() == made.type();
      };
      if (std::ranges::count_if(reads_, is_whole) == reads) return maker;
    }
    return nullptr;
  }

  Instruction& last_;
  const convert::BufferTable<Intermediate>& buffers_;
  std::vector<Tensor> reads_;
};

}  // namespace

void fuse_elementwise(Dataflow& dataflow) {
  const std::unordered_set<const Storage*> escaping = escaping_buffers(dataflow);
  convert::BufferTable<Intermediate> buffers;
  buffers.reserve(dataflow.instructions.size());
  for (Instruction& instruction : dataflow.instructions) {
    look_ahead(dataflow, instruction);
    for_each_tensor(instruction, [&](const Tensor& x) {
      if (!convert::is_constant(x)) ++buffers[x.storage().get()].reads;
    });
    const Storage* result = instruction.results[0].storage().get();
    if (instruction.is_elementwise && !escaping.contains(result)) buffers[result].maker = &instruction;
  }
  for (auto last = dataflow.instructions.rbegin(); last != dataflow.instructions.rend(); ++last) {
    look_ahead(dataflow, *last, -1);
    if (last->op != nullptr && last->is_elementwise) Chain(*last, buffers).fuse(dataflow);
  }
  sweep(dataflow);
}

}  // namespace rush::passes
