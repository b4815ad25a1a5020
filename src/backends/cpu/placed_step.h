#pragma once

#include <bit>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "base/slab.h"
#include "compiler/arena_layout.h"
#include "compiler/constants/pool.h"
#include "ops/dispatch/step.h"

namespace rush::cpu {

/// A place in memory, as an offset from a base: null, the arena, or one of the frame's buffers.
struct Address {
  static constexpr size_t kAbsolute = 0;
  static constexpr size_t kArena = 1;
  static constexpr size_t kFirstBuffer = 2;

  size_t base = kAbsolute;
  intptr_t offset = 0;
  int64_t per_part = 0;  ///< In a loop over bands, how far it moves for each part that comes before the band.
  bool is_own = false;   ///< In such a loop, it lies in the memory of the thread that runs the band.

  /// Where a view of the buffer that lies here starts.
  Address of(const Tensor& view) const {
    return {base, offset + (view.numel() == 0 ? 0 : view.offset() * size_of(view.dtype())), per_part, is_own};
  }
  void* in(void* const* bases, intptr_t further = 0) const {
    return std::bit_cast<void*>(reinterpret_cast<intptr_t>(bases[base]) + offset + further);
  }
};

/// A step, and where its operands lie.
struct PlacedStep {
  ops::Step step;
  std::vector<Address> operands;  ///< One for each slot of the step.

  /// Borrows room for the temporaries from `arena`, which lies at `arena_start`. `buffer_at` says where each buffer
  /// lies. The constants are left for `pack_constants`.
  void place_operands(std::span<const Tensor> results, FunctionRef<Address(const Storage*)> buffer_at,
                      compiler::ArenaLayout& arena, Address arena_start);
  /// It comes last, and leaves the step with only what running it takes.
  void pack_constants(compiler::PlanConstants& constants, Slab& slab);
  /// The room that its packed constants take in a slab.
  int64_t packed_size() const;
};

}  // namespace rush::cpu
