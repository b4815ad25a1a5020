#include "compiler/cache/plan.h"

#include <cstdio>
#include <utility>

#include "base/watchdog.h"
#include "compiler/gradients/compiled_tape.h"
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

Plan::Plan(Conversion conversion, const interpret::Site& start, const Target& target, Resources& resources,
           Progress* resizable)
    : conversion_(std::move(conversion)),
      device_(target.backend->device()),
      code_bytes_(estimate_code_bytes(conversion_)) {
  Dataflow& signature = conversion_.dataflow;
  Dataflow dataflow{signature.inputs, std::exchange(signature.instructions, {}), signature.outputs};
  const ContextScope scope;
  context().observer = nullptr;
  context().device = nullptr;
  context().grad_enabled = false;
  try {
    charge_.resize(code_bytes_);
    Kept kept;
    auto executable = Pipeline(target, resources.diagnostics, resources.pool, constants_.emplace(resources.pool))
                          .compile({std::move(dataflow), conversion_.passes_done}, kept, resizable);
    if (std::optional<TapeEffects> tape = std::exchange(conversion_.tape, {}))
      tape_ = std::make_shared<CompiledTape>(std::move(*tape), std::move(kept), target, resources.shared_from_this());
    executable_ = std::move(executable);
  } catch (const Error& error) {
    checkpoint();  // A timeout says nothing about the region.
    conversion_.obstacle = {{error.what(), PlanEnd::Cause::Failure}, start};
    conversion_.origins = nullptr;
    constants_.reset();
    charge_ = {};
  }
  if (resources.diagnostics.print) fmt::print(stderr, "guards:\n{}\n", to_string(conversion_.guards));
}

bool Plan::claim_inputs(const Workspace& workspace) const try {
  for (const Guards::Written& input : conversion_.guards.written) {
    Storage& storage = *workspace.found[input.read]->tensor().storage();
    device_ == nullptr ? storage.will_write() : storage.announce_write();
  }
  return true;
} catch (const Error&) {
  return false;
}

/// Puts the inputs and the outputs in the frame.
void Plan::bind(Workspace& workspace) const {
  Frame& frame = workspace.frame;
  frame.buffers.clear();
  frame.tensors.clear();
  for (const size_t read : conversion_.guards.inputs) {
    const Tensor& input = workspace.found[read]->tensor();
    device_ == nullptr ? frame.buffers.push_back(static_cast<std::byte*>(const_cast<void*>(input.bytes())))
                       : frame.tensors.push_back(input);
  }
  if (tape_ != nullptr) tape_->allocate_kept(workspace.outputs);
  for (size_t i = 0; i < workspace.outputs.size(); ++i) {
    std::shared_ptr<Storage>& output = workspace.outputs[i];
    if (!output) output = Storage::allocate(conversion_.dataflow.outputs[i]->size(), device_);
    device_ == nullptr ? frame.buffers.push_back(output->data()) : frame.tensors.push_back(bytes_of(output));
  }
}

void Plan::make_values(Workspace& workspace, bool has_failed) const {
  conversion_.effects.reconstruct(workspace.found, workspace.outputs, workspace.made);
  if (tape_ != nullptr) tape_->attach(workspace.made, workspace.outputs, has_failed);
}

void Plan::run(Workspace& workspace, interpret::Registers& registers, interpret::Trace& trace, double* seconds) const {
  bind(workspace);
  Frame& frame = workspace.frame;
  frame.seconds = seconds;
  frame.failed = nullptr;

  const auto keep_earlier_assignments = [&] {
    make_values(workspace, /*has_failed=*/true);
    conversion_.effects.assign_before(frame.failed->position, std::exchange(workspace.made, {}));
  };
  try {
    const Arena::Lease arena(workspace.arena, executable_->arena_size());
    frame.arena = arena.data();
    std::optional<Arena::Lease> device_arena;
    if (device_ != nullptr)
      frame.device_arena =
          device_arena.emplace(workspace.device_arena, executable_->device_arena_size(), device_).data();
    executable_->run(frame);
    frame.tensors.clear();
  } catch (Error& error) {
    if (frame.failed == nullptr) throw;
    keep_earlier_assignments();
    const interpret::Trace& origin = conversion_.origins->at(frame.failed->origin);
    if (origin.empty()) {  // It belongs to a backward pass, and so to no node.
      ops::blame(error, frame.failed->op->name());
      throw;
    }
    const ir::Node& node = *origin.back().node;
    ops::blame(error, node.kind == ir::Node::Kind::Operator ? node.name : frame.failed->op->name());
    trace.pop_back();
    trace.insert(trace.end(), origin.begin(), origin.end());
    throw;
  } catch (...) {
    if (frame.failed != nullptr) keep_earlier_assignments();
    throw;
  }
  make_values(workspace, /*has_failed=*/false);
  conversion_.effects.apply(workspace.made, registers);
  workspace.outputs.clear();
}

}  // namespace rush::compiler
