#include "backends/cpu/executable.h"

#include <algorithm>
#include <chrono>
#include <ranges>

#include "backends/cpu/backend.h"
#include "backends/cpu/lowering.h"
#include "backends/cpu/parts.h"
#include "base/memory.h"
#include "base/watchdog.h"
#include "compiler/arena_layout.h"
#include "compiler/dataflow/buffer_table.h"
#include "compiler/passes/uses.h"
#include "core/layout.h"

namespace rush::cpu {
namespace {

using namespace compiler;
using Slot = ops::Step::Slot;

constexpr size_t kAbsolute = Address::kAbsolute;
constexpr size_t kArena = Address::kArena;
constexpr size_t kFirstBuffer = Address::kFirstBuffer;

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
    nest_parts();
    for (const Instruction& instruction : dataflow_.instructions) {
      look_ahead(dataflow_, instruction);
      for_each_tensor(instruction, [&](const Tensor& x) {
        if (!is_constant(x)) ++buffers_[owner_of(x)].readers;
      });
    }
  }

  void build() {
    executable_.entries_.reserve(dataflow_.instructions.size());
    while (executable_.entries_.size() < dataflow_.instructions.size()) {
      const Instruction& next = dataflow_.instructions[executable_.entries_.size()];
      next.bands ? add_loop({&next, next.bands->length}) : add_step(next);
    }
    executable_.arena_size_ = arena_.size();
    pack_constants();
  }

 private:
  struct Buffer {
    Address address;      // Absolute until it has been placed.
    int64_t readers = 0;  // Still to come.
  };

  /// Where a buffer lies inside another, which then counts its readers too.
  struct Nest {
    const Storage* whole;
    int64_t offset;
  };

  /// A part is made in its place in the result, if it has the strides for that and nothing changes either.
  void nest_parts() {
    if (std::ranges::none_of(dataflow_.instructions, has_parts)) return;
    const Buffers pinned = pinned_buffers(dataflow_);
    BufferTable<int64_t> elements;
    for (const Instruction& instruction : dataflow_.instructions) {
      for (const Tensor& y : instruction.results) elements[y.storage().get()] = y.numel();
    }
    for (const Instruction& instruction : std::views::reverse(dataflow_.instructions)) {
      const Tensor& whole = instruction.results[0];
      if (pinned.contains(whole.storage().get())) continue;
      for (const auto& [x, offset] : parts_of(instruction)) {
        const Storage* buffer = x.storage().get();
        const bool is_all_of_it =
            elements[buffer] == x.numel() && extent(x.type()) * size_of(x.dtype()) == buffer->size();
        if (!is_all_of_it || !lies_as(x.type(), whole.strides()) || pinned.contains(buffer)) continue;
        const auto outer = parts_.find(whole.storage().get());
        const Nest start = outer != parts_.end() ? outer->second : Nest{whole.storage().get(), 0};
        parts_.emplace(buffer, Nest{start.whole, start.offset + offset * size_of(x.dtype())});
      }
    }
  }

  /// A weight is in memory twice while it is packed, so the large ones go first, when that adds nothing to the peak.
  void pack_constants() {
    constexpr int64_t kLarge = kHugePage;
    int64_t total = 0;
    std::vector<std::pair<int64_t, PlacedStep*>> large;
    RecycledVector<PlacedStep*> others;
    for (Entry& entry : executable_.entries_) {
      const int64_t size = entry.placed.packed_size();
      total += size;
      size >= kLarge ? large.push_back({size, &entry.placed}) : others.push_back(&entry.placed);
    }
    std::ranges::sort(large, std::greater(), &std::pair<int64_t, PlacedStep*>::first);
    Slab slab(total);
    const auto pack = [&](PlacedStep* placed) {
      placed->pack_constants(constants_, slab);
      checkpoint();
    };
    std::ranges::for_each(std::views::values(large), pack);
    std::ranges::for_each(others, pack);
  }

  const Storage* owner_of(const Tensor& x) const {
    const auto part = parts_.empty() ? parts_.end() : parts_.find(x.storage().get());
    return part != parts_.end() ? part->second.whole : x.storage().get();
  }

  void add_step(const Instruction& instruction) {
    look_ahead(dataflow_, instruction);
    Entry& entry = executable_.entries_.emplace_back(Entry{{ops::Step(instruction.results)}});
    ops::Step& step = entry.placed.step;
    lower(step, instruction, instruction.args);
    checkpoint();
    constexpr int64_t kLong = 1 << 18;  // Bytes or operations, beside which reading the clock costs nothing.
    const Storage& first_result = *instruction.results[0].storage();
    // A timeout doesn't come between two updates, which are often parts of one state.
    entry.is_long = !instruction.is_update() && (step.flops > 4 * kLong || first_result.size() > kLong);

    const Storage* overwritten =
        instruction.is_update() ? instruction.args[0].tensor().storage().get() : reusable_buffer(step, first_result);
    if (overwritten != nullptr) buffers_[&first_result].address = buffers_[overwritten].address;
    for (const Tensor& result : instruction.results) place(*result.storage());
    const auto buffer_at = [&](const Storage* buffer) { return buffers_.at(buffer).address; };
    entry.placed.place_operands(instruction.results, buffer_at, arena_, {kArena});
    executable_.most_operands_ = std::max(executable_.most_operands_, step.slots().size());

    for_each_tensor(instruction, [&](const Tensor& x) {
      if (is_constant(x)) return;
      --buffers_[owner_of(x)].readers;
      if (x.storage().get() != overwritten && owner_of(x) != owner_of(instruction.results[0]))
        free_if_unread(*owner_of(x));
    });
    for (const Tensor& result : instruction.results) free_if_unread(*owner_of(result));
  }

  /// All that the loop reads or leaves behind has its room from the start of the loop to the end.
  void add_loop(std::span<const Instruction> instructions) {
    std::vector<const Storage*> shared;
    for (const Instruction& instruction : instructions) {
      for_each_tensor(instruction, [&](const Tensor& x) {
        if (!is_constant(x) && --buffers_[owner_of(x)].readers == 0) shared.push_back(owner_of(x));
      });
    }
    for (const Instruction& instruction : instructions) {
      if (instruction.is_update()) {
        const Storage* target = instruction.args[0].tensor().storage().get();
        buffers_[instruction.results[0].storage().get()].address = buffers_[target].address;
        std::ranges::replace(shared, target, instruction.results[0].storage().get());
      }
      for (const Tensor& result : instruction.results) {
        if (instruction.is("rush::scatter") || buffers_[owner_of(result)].readers > 0 ||
            parts_.contains(result.storage().get()))
          place(*result.storage());
      }
    }
    const auto find = [&](const Storage* buffer) {
      const Address& address = buffers_[buffer].address;
      return address.base == kAbsolute ? std::nullopt : std::optional(address);
    };
    auto loop = std::make_unique<BandLoop>(instructions, find, constants_);
    const int64_t memory = arena_.take(loop->memory_size());
    loop->place_memory(memory);
    arena_.give_back(memory, loop->memory_size());
    for (const Storage* buffer : shared) free_if_unread(*buffer);

    std::vector<Entry>& entries = executable_.entries_;
    entries.resize(entries.size() + instructions.size());
    Entry* first = &entries[entries.size() - instructions.size()];
    for (size_t i = 0; i < instructions.size(); ++i) first[i].placed.step.flops = loop->flops(i);
    first->loop = std::move(loop);
  }

  void place(const Storage& buffer) {
    Address& address = buffers_[&buffer].address;
    if (address.base != kAbsolute) return;
    const auto part = parts_.find(&buffer);
    if (part == parts_.end()) return void(address = {kArena, arena_.take(buffer.size())});
    place(*part->second.whole);
    address = {kArena, buffers_[part->second.whole].address.offset + part->second.offset};
  }

  /// The buffer whose place in the arena the step's first result can take, because this is its last reader.
  const Storage* reusable_buffer(const ops::Step& step, const Storage& result) {
    if (step.overwritable.index < 0 || buffers_[&result].address.base != kAbsolute) return nullptr;
    const Slot& slot = step.slots()[step.overwritable.index];
    const Storage* input = slot.tensor.storage().get();
    if (parts_.contains(&result) || parts_.contains(input)) return nullptr;
    const bool whole = slot.kind == Slot::Kind::Input && slot.tensor.offset() == 0 && input->size() == result.size();
    return whole && buffers_[input].address.base == kArena && buffers_[input].readers == 1 ? input : nullptr;
  }

  void free_if_unread(const Storage& storage) {
    const Buffer& buffer = buffers_[&storage];
    if (buffer.readers == 0 && buffer.address.base == kArena) arena_.give_back(buffer.address.offset, storage.size());
  }

  CpuExecutable& executable_;
  const Dataflow& dataflow_;
  PlanConstants& constants_;
  ArenaLayout arena_;
  BufferTable<Buffer> buffers_;
  BufferTable<Nest> parts_;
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

  for (size_t i = 0; i < entries_.size(); ++i) {
    if (frame.progress) (*frame.progress)(i);
    const auto& [placed, is_long, loop] = entries_[i];
    if (loop != nullptr) {
      loop->run(bases, frame.seconds != nullptr ? frame.seconds + i : nullptr, frame.failed);
      i += loop->length() - 1;
      continue;
    }
    // Large weights push the plan itself out of the caches.
    if (i + 2 < entries_.size()) {
      for (const Address& address : entries_[i + 1].placed.operands) __builtin_prefetch(&address);
      __builtin_prefetch(&entries_[i + 2].placed.operands);
      __builtin_prefetch(&entries_[i + 2].placed.step);
    }
    std::ranges::transform(placed.operands, operands, [&](const Address& address) { return address.in(bases); });
    const Clock::time_point start = frame.seconds != nullptr ? Clock::now() : Clock::time_point();
    try {
      if (is_long) checkpoint();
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
  all.reserve(entries_.size());
  for (size_t i = 0; i < entries_.size(); ++i)
    all.push_back({&dataflow_.instructions[i], &backend(), entries_[i].placed.step.flops});
  return all;
}

}  // namespace rush::cpu
