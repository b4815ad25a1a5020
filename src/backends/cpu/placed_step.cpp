#include "backends/cpu/placed_step.h"

#include "base/integers.h"
#include "base/memory.h"
#include "compiler/dataflow/dataflow.h"

namespace rush::cpu {
namespace {

using compiler::is_constant;
using Slot = ops::Step::Slot;

/// Computes a derived slot from the elements of the constant that it starts from.
std::shared_ptr<Storage> pack_slot(const ops::Step& step, const Slot& slot, const Tensor& elements, Slab* slab) {
  const Slot& source = step.slots()[slot.link];
  const auto intermediate = source.kind == Slot::Kind::Derived ? pack_slot(step, source, elements, nullptr) : nullptr;
  const std::shared_ptr<std::byte> memory = slab != nullptr ? slab->take(slot.bytes) : allocate(slot.bytes);
  auto packed = make_recycled<Storage>(memory.get(), slot.bytes, memory, Storage::Access::Private);
  slot.transform(packed->data(), intermediate ? intermediate->data() : elements.bytes());
  return packed;
}

/// Null if the kernel reads only a packed form of it, so that a derived constant needn't be kept beside that.
Address address_of_constant(const ops::Step& step, const Slot& slot, compiler::PlanConstants& constants, Slab& slab) {
  if (slot.intermediate || !step.needs_kernel()) return {};
  const auto pack = [&](const Tensor& elements) { return pack_slot(step, slot, elements, &slab); };
  const void* start = slot.kind == Slot::Kind::Derived ? constants.packed(slot.tensor, slot.packing_format, pack)
                                                       : constants.address_of(slot.tensor);
  return {Address::kAbsolute, reinterpret_cast<intptr_t>(start)};
}

bool is_temporary(const Slot& slot) {
  return slot.kind == Slot::Kind::Staged || slot.kind == Slot::Kind::Scratch ||
         (slot.kind == Slot::Kind::Derived && !is_constant(slot.tensor));
}

bool holds_constant(const Slot& slot) {
  return !is_temporary(slot) && slot.kind != Slot::Kind::Result && is_constant(slot.tensor);
}

bool is_packed(const Slot& slot) { return slot.kind == Slot::Kind::Derived && holds_constant(slot); }

}  // namespace

void PlacedStep::place_operands(std::span<const Tensor> results, FunctionRef<Address(const Storage*)> buffer_at,
                                compiler::ArenaLayout& arena, Address arena_start) {
  const std::span<const Slot> slots = step.slots();
  operands.reserve(slots.size());
  for (const Slot& slot : slots) {
    if (is_temporary(slot)) {
      operands.emplace_back(arena_start).offset = arena.take(slot.bytes);
    } else {
      const Tensor& x = slot.kind == Slot::Kind::Result ? results[slot.link] : slot.tensor;
      operands.push_back(is_constant(x) ? Address() : buffer_at(x.storage().get()).of(x));
    }
  }
  for (int i = 0; i < slots.size(); ++i) {
    if (is_temporary(slots[i])) arena.give_back(operands[i].offset, slots[i].bytes);
  }
}

void PlacedStep::pack_constants(compiler::PlanConstants& constants, Slab& slab) {
  const std::span<const Slot> slots = step.slots();
  for (int i = 0; i < slots.size(); ++i) {
    if (holds_constant(slots[i])) operands[i] = address_of_constant(step, slots[i], constants, slab);
  }
  for (int i = 0; i < slots.size(); ++i) {
    if (is_packed(slots[i])) step.skip_derivation(i);
  }
  step.shrink();
}

int64_t PlacedStep::packed_size() const {
  int64_t size = 0;
  for (const Slot& slot : step.slots())
    size += is_packed(slot) && !slot.intermediate ? round_up(slot.bytes, kAlignment) : 0;
  return size;
}

}  // namespace rush::cpu
