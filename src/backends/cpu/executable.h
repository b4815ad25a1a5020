#pragma once

#include <vector>

#include "backends/cpu/band_loop.h"
#include "backends/cpu/placed_step.h"
#include "compiler/backend.h"

namespace rush::cpu {

/// A dataflow with a step prepared for each instruction, its weights packed, and its buffers laid out in one arena.
class CpuExecutable final : public compiler::Executable {
 public:
  CpuExecutable(compiler::Dataflow dataflow, compiler::PlanConstants& constants);

  void run(compiler::Frame& frame) const override;
  int64_t arena_size() const override { return arena_size_; }
  std::vector<Stage> stages() const override;

 private:
  class Builder;

  struct Entry {
    PlacedStep placed;
    bool is_long = false;  // Long enough to be worth asking the watchdog before it.
    /// If not null, it runs this instruction and the next few, whose steps are empty.
    std::unique_ptr<BandLoop> loop;
  };

  compiler::Dataflow dataflow_;
  std::vector<Entry> entries_;  // One for each instruction.
  size_t most_operands_ = 0;
  int64_t arena_size_ = 0;
};

}  // namespace rush::cpu
