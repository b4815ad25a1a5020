#pragma once

#include <map>

#include "compiler/capture/guards.h"

namespace rush::compiler {

/// Learns, from why plans had to be made again at one place, which values there aren't worth building into a plan.
class MissCounter {
 public:
  const FoldingPolicy& policy() const { return policy_; }

  /// Counts a miss against whatever fails the guards of the plan that was made last. Returns whether that was a value,
  /// as opposed to the type of a tensor: a new shape gets a new plan however often one comes.
  bool count(const Guards& guards, const interpret::Registers& registers, Found& found);

  /// A plan that ran often was worth making, so the misses before it no longer count.
  void forgive() {
    source_misses_.clear();
    weight_misses_.clear();
  }

 private:
  FoldingPolicy policy_;
  std::map<Source, int> source_misses_;
  std::map<const Storage*, int> weight_misses_;
};

}  // namespace rush::compiler
