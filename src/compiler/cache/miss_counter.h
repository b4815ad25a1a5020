#pragma once

#include <map>

#include "compiler/capture/guards.h"

namespace rush::compiler {

/// Learns, from why plans had to be made again at one place, which values there aren't worth building into a plan.
class MissCounter {
 public:
  const FoldingPolicy& policy() const { return policy_; }

  /// Counts a miss against whatever fails the guards of the plan that was made last. Returns whether that was a value,
  /// as opposed to the type of a tensor.
  bool count(const Guards& guards, const interpret::Registers& registers, Found& found);
  /// Follows that when the new plan is there. A new shape gets a new plan however often one comes, unless such plans
  /// keep being `wasted`: they run once, and differ only in instructions that the interpreter would run as well.
  void count_new_shape(bool wasted);

  /// A plan that ran often was worth making, so the misses before it no longer count.
  void forgive() {
    source_misses_.clear();
    weight_misses_.clear();
  }

 private:
  FoldingPolicy policy_;
  std::map<Source, int> source_misses_;
  std::map<const Storage*, int> weight_misses_;
  std::optional<Source> reshaped_;  // What the last miss was due to, if that was a tensor's type.
  int wasted_plans_ = 0;            // In a row.
};

}  // namespace rush::compiler
