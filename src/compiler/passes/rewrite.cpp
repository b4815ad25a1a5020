#include "compiler/passes/rewrite.h"

#include <algorithm>
#include <utility>

#include "base/context.h"
#include "compiler/dataflow/calls.h"
#include "ops/dispatch/dispatch.h"

namespace rush::compiler {
namespace {

/// Writes calls down as instructions. Those on constants alone go to the recorder that derives constants.
class CallWriter final : public Recorder {
 public:
  explicit CallWriter(Recorder& deriver) : deriver_(deriver) {}

  Value record(const ops::Operator& op, ops::Args args) override {
    bool is_known = true;
    for (const Value& arg : args) for_each_tensor(arg, [&](const Tensor& x) { is_known = is_known && is_constant(x); });
    if (is_known) return deriver_.record(op, args);
    Instruction instruction = make_instruction(op, {args.begin(), args.end()});
    instruction.prefers_other_layout = true;
    return ops::pack_results(calls.emplace_back(std::move(instruction)).results);
  }
  void before_taping(const Tensor& x, Taping use) override { deriver_.before_taping(x, use); }

  std::vector<Instruction> calls;

 private:
  Recorder& deriver_;
};

}  // namespace

void rewrite(Dataflow& dataflow, FunctionRef<bool(const Instruction&)> replace) {
  const ContextScope scope;
  CallWriter writer(*context().recorder);
  context().recorder = &writer;
  std::vector<Instruction>& instructions = dataflow.instructions;
  std::vector<std::pair<size_t, Instruction>> added;  // Each before the instruction of that index.
  for (size_t i = 0; i < instructions.size(); ++i) {
    Instruction& old = instructions[i];
    if (!replace(old)) continue;
    for (Instruction& call : writer.calls) call.origin = old.origin, call.position = old.position;
    Instruction& last = writer.calls.back();
    last.results = old.results;
    last.label += old.label.substr(std::min(old.label.find('+'), old.label.size()));
    old = std::move(last);
    writer.calls.pop_back();
    for (Instruction& call : std::exchange(writer.calls, {})) added.emplace_back(i, std::move(call));
  }
  if (added.empty()) return;
  std::vector<Instruction> merged;
  merged.reserve(instructions.size() + added.size());
  auto next = added.begin();
  for (size_t i = 0; i < instructions.size(); ++i) {
    for (; next != added.end() && next->first == i; ++next) merged.push_back(std::move(next->second));
    merged.push_back(std::move(instructions[i]));
  }
  instructions = std::move(merged);
}

}  // namespace rush::compiler
