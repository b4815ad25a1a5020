#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/placed_step.h"
#include "compiler/backend.h"

namespace rush::cpu {

/// Runs some instructions a band of rows at a time, with each band on one thread. A buffer that nothing outside the
/// loop reads takes only the room of one band for each thread, so it stays in that core's cache.
/// The bands take turns at a scatter, so that its sums are rounded alike on any number of threads.
class BandLoop {
 public:
  /// Where a buffer lies, or nothing if only the loop uses it.
  using FindBuffer = FunctionRef<std::optional<Address>(const Storage*)>;

  /// The first of `instructions` has the `bands`.
  BandLoop(std::span<const compiler::Instruction> instructions, FindBuffer find, compiler::PlanConstants& constants);

  size_t length() const { return instructions_.size(); }
  double flops(size_t index) const;

  /// The working memory of all the threads, and its place in the arena.
  int64_t memory_size() const { return threads_ * own_size_; }
  void place_memory(int64_t offset) { memory_ = offset; }

  /// `seconds` may be null. Of the instructions that throw in some band, the first is the one that fails.
  void run(void* const* bases, double* seconds, const compiler::Instruction*& failed) const;

 private:
  class Builder;

  /// One instruction, for one band.
  struct BandStep {
    PlacedStep placed;
    bool takes_turns = false;
    std::optional<PlacedStep> start;  ///< Comes before the first band. It fills the result that a scatter changes.
  };

  int64_t count() const;

  std::span<const compiler::Instruction> instructions_;
  compiler::Bands bands_;
  std::vector<BandStep> whole_band_;
  std::vector<BandStep> last_band_;  // Empty if that is a whole one.
  int64_t threads_;
  int64_t pointers_ = 0;  // Where a thread's memory holds the pointers to a step's operands.
  int64_t own_size_ = 0;
  int64_t memory_ = 0;
};

}  // namespace rush::cpu
