#include "backends/cpu/executable.h"

#include <algorithm>
#include <bit>
#include <chrono>

#include "backends/cpu/backend.h"
#include "backends/cpu/lowering.h"
#include "base/watchdog.h"
#include "compiler/arena_layout.h"
#include "compiler/dataflow/buffer_table.h"

namespace rush::cpu {
namespace {

using namespace compiler;
using Slot = ops::Step::Slot;

constexpr size_t kAbsolute = 0;
constexpr size_t kArena = 1;
constexpr size_t kFirstBuffer = 2;

/// Computes a derived slot from the elements of the constant that it starts from.
std::shared_ptr<Storage> pack_slot(const ops::Step& step, const Slot& slot, const Tensor& elements) {
  const Slot& source = step.slots()[slot.link];
  const auto intermediate = source.kind == Slot::Kind::Derived ? pack_slot(step, source, elements) : nullptr;
  std::shared_ptr<Storage> packed = Storage::allocate(slot.bytes);
  slot.transform(packed->data(), intermediate ? intermediate->data() : elements.bytes());
  return packed;
}

}  // namespace

/// Prepares the steps in order, and gives each buffer room from its first writer to its last reader.
class CpuExecutable::Builder {
 public:
  Builder(CpuExecutable& executable, PlanConstants& constants)
      : executable_(executable),
        dataflow_(executable.dataflow_),
        constants_(constants),
        buffers_(dataflow_.inputs.size() + dataflow_.instructions.size()) {
    size_t base = kFirstBuffer;
    for (const Tensor& input : dataflow_.inputs) buffers_[input.storage().get()].address = {base++};
    for (const auto& output : dataflow_.outputs) buffers_[output.get()].address = {base++};
    for (const Instruction& instruction : dataflow_.instructions) {
      look_ahead(dataflow_, instruction);
      for_each_tensor(instruction, [&](const Tensor& x) { ++buffers_[x.storage().get()].readers; });
    }
  }

  void build() {
    executable_.steps_.reserve(dataflow_.instructions.size());
    for (const Instruction& instruction : dataflow_.instructions) add_step(instruction);
    executable_.arena_size_ = arena_.size();
  }

 private:
  struct Buffer {
    Address address;      // Absolute until it has been placed.
    int64_t readers = 0;  // Still to come.
  };

  void add_step(const Instruction& instruction) {
    look_ahead(dataflow_, instruction);
    PlacedStep& placed = executable_.steps_.emplace_back(PlacedStep{ops::Step(instruction.results)});
    ops::Step& step = placed.step;
    lower(step, instruction);
    checkpoint();
    constexpr int64_t kLong = 1 << 18;  // Bytes or operations, beside which reading the clock costs nothing.
    const Storage& first_result = *instruction.results[0].storage();
    // A timeout doesn't come between two updates, which are often parts of one state.
    placed.is_long = !instruction.is_update() && (step.flops > 4 * kLong || first_result.size() > kLong);

    const Storage* overwritten =
        instruction.is_update() ? instruction.args[0].tensor().storage().get() : reusable_buffer(step, first_result);
    if (overwritten != nullptr) buffers_[&first_result].address = buffers_[overwritten].address;
    for (const Tensor& result : instruction.results) {
      Address& address = buffers_[result.storage().get()].address;
      if (address.base == kAbsolute) address = {kArena, arena_.take(result.storage()->size())};
    }
    place_operands(placed, instruction);

    for_each_tensor(instruction, [&](const Tensor& x) {
      --buffers_[x.storage().get()].readers;
      if (x.storage().get() != overwritten) free_if_unread(*x.storage());
    });
    for (const Tensor& result : instruction.results) free_if_unread(*result.storage());
  }

  void place_operands(PlacedStep& placed, const Instruction& instruction) {
    const std::vector<Slot>& slots = placed.step.slots();
    const auto is_temporary = [](const Slot& slot) {
      return slot.kind == Slot::Kind::Staged || slot.kind == Slot::Kind::Scratch ||
             (slot.kind == Slot::Kind::Derived && !is_constant(slot.tensor));
    };
    placed.operands.reserve(slots.size());
    for (const Slot& slot : slots) {
      if (is_temporary(slot)) {
        placed.operands.push_back({kArena, arena_.take(slot.bytes)});
      } else {
        const Tensor& x = slot.kind == Slot::Kind::Result ? instruction.results[slot.link] : slot.tensor;
        placed.operands.push_back(is_constant(x) ? address_of_constant(placed.step, slot) : address_in_buffer(x));
      }
    }
    for (int i = 0; i < slots.size(); ++i) {
      if (is_temporary(slots[i])) {
        arena_.give_back(placed.operands[i].offset, slots[i].bytes);
      } else if (slots[i].kind == Slot::Kind::Derived) {
        placed.step.skip_derivation(i);
      }
    }
    executable_.most_operands_ = std::max(executable_.most_operands_, slots.size());
  }

  /// The buffer whose place in the arena the step's first result can take, because this is its last reader.
  const Storage* reusable_buffer(const ops::Step& step, const Storage& result) {
    if (step.overwritable.index < 0 || buffers_[&result].address.base != kAbsolute) return nullptr;
    const Slot& slot = step.slots()[step.overwritable.index];
    const Storage* input = slot.tensor.storage().get();
    const bool whole = slot.kind == Slot::Kind::Input && slot.tensor.offset() == 0 && input->size() == result.size();
    return whole && buffers_[input].address.base == kArena && buffers_[input].readers == 1 ? input : nullptr;
  }

  void free_if_unread(const Storage& storage) {
    const Buffer& buffer = buffers_[&storage];
    if (buffer.readers == 0 && buffer.address.base == kArena) arena_.give_back(buffer.address.offset, storage.size());
  }

  /// Null if the kernel reads only a packed form of it, so that a derived constant needn't be kept beside that.
  Address address_of_constant(const ops::Step& step, const Slot& slot) {
    if (slot.intermediate || !step.needs_kernel()) return {};
    const auto pack = [&](const Tensor& elements) { return pack_slot(step, slot, elements); };
    const void* start = slot.kind == Slot::Kind::Derived ? constants_.packed(slot.tensor, slot.packing_format, pack)
                                                         : constants_.address_of(slot.tensor);
    return {kAbsolute, reinterpret_cast<intptr_t>(start)};
  }

  Address address_in_buffer(const Tensor& x) const {
    const Address start = buffers_.at(x.storage().get()).address;
    return {start.base, start.offset + (x.numel() == 0 ? 0 : x.offset() * size_of(x.dtype()))};
  }

  CpuExecutable& executable_;
  const Dataflow& dataflow_;
  PlanConstants& constants_;
  ArenaLayout arena_;
  BufferTable<Buffer> buffers_;
};

CpuExecutable::CpuExecutable(Dataflow dataflow, PlanConstants& constants) : dataflow_(std::move(dataflow)) {
  Builder(*this, constants).build();
}

void CpuExecutable::run(Frame& frame) const {
  using Clock = std::chrono::steady_clock;
  frame.addresses.resize(kFirstBuffer + frame.buffers.size() + most_operands_);
  void** const bases = frame.addresses.data();
  bases[kAbsolute] = nullptr;
  bases[kArena] = frame.arena;
  void** const operands = std::ranges::copy(frame.buffers, bases + kFirstBuffer).out;

  for (size_t i = 0; i < steps_.size(); ++i) {
    const PlacedStep& placed = steps_[i];
    std::ranges::transform(placed.operands, operands, [&](const Address& address) {
      return std::bit_cast<void*>(reinterpret_cast<intptr_t>(bases[address.base]) + address.offset);
    });
    const Clock::time_point start = frame.seconds != nullptr ? Clock::now() : Clock::time_point();
    try {
      if (placed.is_long) checkpoint();
      placed.step.execute(operands);
    } catch (...) {
      frame.failed = &dataflow_.instructions[i];
      throw;
    }
    if (frame.seconds != nullptr) frame.seconds[i] = std::chrono::duration<double>(Clock::now() - start).count();
  }
}

std::vector<Executable::Stage> CpuExecutable::stages() const {
  std::vector<Stage> all;
  all.reserve(steps_.size());
  for (size_t i = 0; i < steps_.size(); ++i)
    all.push_back({&dataflow_.instructions[i], &backend(), steps_[i].step.flops});
  return all;
}

}  // namespace rush::cpu
