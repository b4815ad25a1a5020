#pragma once

#include <vector>

#include "compiler/backend.h"
#include "ops/dispatch/step.h"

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

  /// A place in memory, as an offset from a base: null, the arena, or one of the frame's buffers.
  struct Address {
    size_t base = 0;
    intptr_t offset = 0;
  };

  struct PlacedStep {
    ops::Step step;
    std::vector<Address> operands;  // One for each slot of the step.
    bool is_long = false;           // Long enough to be worth asking the watchdog before it.
  };

  compiler::Dataflow dataflow_;
  std::vector<PlacedStep> steps_;  // One for each instruction.
  size_t most_operands_ = 0;
  int64_t arena_size_ = 0;
};

}  // namespace rush::cpu
