#include "compiler/cache/plan.h"

#include <bit>
#include <chrono>

#include "backends/cpu/arena_layout.h"
#include "base/memory.h"
#include "base/watchdog.h"
#include "compiler/dataflow/buffer_table.h"
#include "core/storage.h"
#include "ops/dispatch/dispatch.h"

namespace rush::runtime {
namespace {

using Slot = ops::Step::Slot;

constexpr size_t kAbsolute = 0;
constexpr size_t kArena = 1;

Plan::Address absolute(const void* pointer) { return {kAbsolute, reinterpret_cast<intptr_t>(pointer)}; }

void* resolve(const Plan::Address& address, const Workspace& workspace) {
  return std::bit_cast<void*>(reinterpret_cast<intptr_t>(workspace.bases[address.base]) + address.offset);
}

}  // namespace

/// Prepares the steps in order, and gives each buffer room from its first writer to its last reader.
class Plan::Builder {
 public:
  Builder(Plan& plan, WeightCache& weights) : plan_(plan), dataflow_(plan.conversion_.dataflow), weights_(weights) {
    buffers_.reserve(dataflow_.inputs.size() + dataflow_.instructions.size());
    size_t base = kFirstInput;
    for (const Tensor& input : dataflow_.inputs) buffers_[input.storage().get()].address = {base++};
    for (const auto& output : dataflow_.outputs) buffers_[output.get()].address = {base++};
    for (const convert::Instruction& instruction : dataflow_.instructions) {
      look_ahead(dataflow_, instruction);
      for_each_tensor(instruction, [&](const Tensor& x) { ++buffers_[x.storage().get()].readers; });
    }
    for (const convert::Update& update : dataflow_.updates) ++buffers_[update.contents.storage().get()].readers;
  }

  void build() {
    plan_.stages_.reserve(dataflow_.instructions.size());
    for (const convert::Instruction& instruction : dataflow_.instructions) add_stage(instruction);
    for (const auto& [input, contents] : dataflow_.updates) {
      plan_.write_backs_.push_back({plan_.conversion_.guards.inputs[input], address_of(contents),
                                    StridedCopy(contents.type(), contents.type())});
    }
    plan_.arena_size_ = arena_.size();
  }

 private:
  struct Buffer {
    Address address;      // Absolute until it has been placed.
    int64_t readers = 0;  // Still to come.
  };

  void add_stage(const convert::Instruction& instruction) {
    look_ahead(dataflow_, instruction);
    Stage& stage = plan_.stages_.emplace_back(Stage{ops::Step(instruction.results), {}, &instruction});
    instruction.op->prepare(stage.step, instruction.args);
    checkpoint();
    constexpr int64_t kLong = 1 << 18;  // Bytes or operations, beside which reading the clock costs nothing.
    stage.is_long = stage.step.flops > 4 * kLong || instruction.results[0].storage()->size() > kLong;
    const auto& slots = stage.step.slots();

    const Storage* overwritten = overwritten_buffer(stage.step, *instruction.results[0].storage());
    if (overwritten != nullptr)
      buffers_[instruction.results[0].storage().get()].address = buffers_[overwritten].address;
    for (const Tensor& result : instruction.results) {
      Address& address = buffers_[result.storage().get()].address;
      if (address.base == kAbsolute) address = {kArena, arena_.take(result.storage()->size())};
    }

    std::vector<int> temporaries;
    stage.operands.reserve(slots.size());
    for (int i = 0; i < slots.size(); ++i) {
      const Slot& slot = slots[i];
      if (slot.kind == Slot::Kind::Input || slot.kind == Slot::Kind::Result) {
        stage.operands.push_back(
            address_of(slot.kind == Slot::Kind::Input ? slot.tensor : instruction.results[slot.link]));
      } else if (is_precomputed(slot)) {
        const bool wanted = !slot.intermediate && stage.step.needs_kernel();
        stage.operands.push_back(
            absolute(wanted ? plan_.packed_.emplace_back(weights_.derive(stage.step, i)).get() : nullptr));
      } else {
        stage.operands.push_back({kArena, arena_.take(slot.bytes)});
        temporaries.push_back(i);
      }
    }
    for (int i = 0; i < slots.size(); ++i) {
      if (is_precomputed(slots[i])) stage.step.skip_derivation(i);
    }

    for (const int i : temporaries) arena_.give_back(stage.operands[i].offset, slots[i].bytes);
    for_each_tensor(instruction, [&](const Tensor& x) {
      --buffers_[x.storage().get()].readers;
      if (x.storage().get() != overwritten) retire_if_done(*x.storage());
    });
    for (const Tensor& result : instruction.results) retire_if_done(*result.storage());
  }

  static bool is_precomputed(const Slot& slot) {
    return slot.kind == Slot::Kind::Derived && convert::is_constant(slot.tensor);
  }

  /// The buffer whose place in the arena the step's first result can take, because this is its last reader.
  const Storage* overwritten_buffer(const ops::Step& step, const Storage& result) {
    if (step.overwritable.index < 0 || buffers_[&result].address.base != kAbsolute) return nullptr;
    const Slot& slot = step.slots()[step.overwritable.index];
    const Storage* input = slot.tensor.storage().get();
    const bool whole = slot.kind == Slot::Kind::Input && slot.tensor.offset() == 0 && input->size() == result.size();
    return whole && buffers_[input].address.base == kArena && buffers_[input].readers == 1 ? input : nullptr;
  }

  void retire_if_done(const Storage& storage) {
    const Buffer& buffer = buffers_[&storage];
    if (buffer.readers == 0 && buffer.address.base == kArena) arena_.give_back(buffer.address.offset, storage.size());
  }

  Address address_of(const Tensor& x) {
    if (convert::is_constant(x)) return absolute(x.bytes());
    const Address start = buffers_.at(x.storage().get()).address;
    return {start.base, start.offset + (x.numel() == 0 ? 0 : x.offset() * size_of(x.dtype()))};
  }

  Plan& plan_;
  const convert::Dataflow& dataflow_;
  WeightCache& weights_;
  ArenaLayout arena_;
  convert::BufferTable<Buffer> buffers_;
};

Plan::Plan(convert::Conversion conversion, WeightCache& weights) : conversion_(std::move(conversion)) {
  Builder(*this, weights).build();
}

void Plan::set_up(Workspace& workspace) const {
  if (workspace.arena_size < arena_size_ || !workspace.arena) {
    workspace.arena.reset();
    workspace.arena = allocate(arena_size_);
    workspace.arena_size = arena_size_;
  }
  workspace.bases = {nullptr, workspace.arena.get()};
  for (const size_t read : conversion_.guards.inputs) {
    workspace.bases.push_back(static_cast<std::byte*>(const_cast<void*>(workspace.found[read]->tensor().bytes())));
  }
  for (size_t i = 0; i < workspace.outputs.size(); ++i) {
    if (!workspace.outputs[i]) workspace.outputs[i] = Storage::allocate(conversion_.dataflow.outputs[i]->size());
    workspace.bases.push_back(workspace.outputs[i]->data());
  }
}

void Plan::run(Workspace& workspace, interpret::Registers& registers, interpret::Trace& trace, double* seconds) const {
  using Clock = std::chrono::steady_clock;
  set_up(workspace);
  for (const Stage& stage : stages_) {
    workspace.pointers.clear();
    for (const Address& address : stage.operands) workspace.pointers.push_back(resolve(address, workspace));
    const Clock::time_point start = seconds != nullptr ? Clock::now() : Clock::time_point();
    try {
      if (stage.is_long) checkpoint();
      stage.step.execute(workspace.pointers.data());
    } catch (Error& error) {
      const interpret::Trace& origin = stage.instruction->origin;
      const ir::Node& node = *origin.back().node;
      ops::blame(error, node.kind == ir::Node::Kind::Operator ? node.name : stage.instruction->op->name());
      trace.pop_back();
      trace.insert(trace.end(), origin.begin(), origin.end());
      throw;
    }
    if (seconds != nullptr) *seconds++ = std::chrono::duration<double>(Clock::now() - start).count();
  }

  // Asking for write access can fail, so all is asked for before anything is written.
  workspace.pointers.clear();
  for (const WriteBack& back : write_backs_)
    workspace.pointers.push_back(workspace.found[back.read]->tensor().mutable_bytes());
  for (size_t i = 0; i < write_backs_.size(); ++i) {
    write_backs_[i].copy(workspace.pointers[i], resolve(write_backs_[i].contents, workspace));
  }
  conversion_.effects.apply(workspace.found, workspace.outputs, registers, workspace.made);
  workspace.outputs.clear();
}

}  // namespace rush::runtime
