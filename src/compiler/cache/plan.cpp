#include "compiler/cache/plan.h"

#include <cstdio>
#include <utility>

#include "base/watchdog.h"
#include "ops/dispatch/dispatch.h"

namespace rush::compiler {
namespace {

/// A further plan grows the heap by 2.7 to 4.4 KB an instruction, in MobileNetV2, EfficientNet and MiniLM.
int64_t estimate_code_bytes(const Conversion& conversion) {
  constexpr int64_t kPerInstruction = 3 << 10;
  return sizeof(Plan) + conversion.dataflow.instructions.size() * kPerInstruction +
         conversion.guards.reads.size() * sizeof(Read);
}

}  // namespace

Plan::Plan(Conversion conversion, const interpret::Site& start, const Target& target, const Diagnostics& diagnostics,
           ConstantPool& pool)
    : conversion_(std::move(conversion)), code_bytes_(estimate_code_bytes(conversion_)) {
  Dataflow& signature = conversion_.dataflow;
  Dataflow dataflow{signature.inputs, std::exchange(signature.instructions, {}), signature.outputs};
  const ContextScope scope;
  context().observer = nullptr;
  try {
    charge_.resize(code_bytes_);
    executable_ = Pipeline(target, diagnostics, pool, constants_.emplace(pool)).compile(std::move(dataflow));
  } catch (const Error& error) {
    checkpoint();  // A timeout says nothing about the region.
    conversion_.obstacle = {{error.what(), PlanEnd::Cause::Failure}, start};
    conversion_.origins.clear();
    constants_.reset();
    charge_ = {};
  }
  if (diagnostics.print) fmt::print(stderr, "guards:\n{}\n", to_string(conversion_.guards));
}

bool Plan::claim_inputs(const Workspace& workspace) const try {
  for (const Guards::Written& input : conversion_.guards.written) {
    workspace.found[input.read]->tensor().storage()->will_write();
  }
  return true;
} catch (const Error&) {
  return false;
}

void Plan::run(Workspace& workspace, interpret::Registers& registers, interpret::Trace& trace, double* seconds) const {
  Frame& frame = workspace.frame;
  frame.buffers.clear();
  for (const size_t read : conversion_.guards.inputs) {
    frame.buffers.push_back(static_cast<std::byte*>(const_cast<void*>(workspace.found[read]->tensor().bytes())));
  }
  for (size_t i = 0; i < workspace.outputs.size(); ++i) {
    if (!workspace.outputs[i]) workspace.outputs[i] = Storage::allocate(conversion_.dataflow.outputs[i]->size());
    frame.buffers.push_back(workspace.outputs[i]->data());
  }
  frame.seconds = seconds;
  frame.failed = nullptr;

  const auto keep_earlier_assignments = [&] {
    conversion_.effects.assign_before(frame.failed->position, workspace.found, workspace.outputs);
  };
  try {
    const Arena::Lease arena(workspace.arena, executable_->arena_size());
    frame.arena = arena.data();
    executable_->run(frame);
  } catch (Error& error) {
    if (frame.failed == nullptr) throw;
    keep_earlier_assignments();
    const interpret::Trace& origin = conversion_.origins[frame.failed->origin];
    const ir::Node& node = *origin.back().node;
    ops::blame(error, node.kind == ir::Node::Kind::Operator ? node.name : frame.failed->op->name());
    trace.pop_back();
    trace.insert(trace.end(), origin.begin(), origin.end());
    throw;
  } catch (...) {
    if (frame.failed != nullptr) keep_earlier_assignments();
    throw;
  }
  conversion_.effects.apply(workspace.found, workspace.outputs, registers, workspace.made);
  workspace.outputs.clear();
}

}  // namespace rush::compiler
