#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/capture/guards.h"

namespace rush::compiler {

/// Learns, from why plans had to be made again at one place, which values there aren't worth building into a plan.
class MissCounter {
 public:
  enum class Miss : uint8_t {
    Value,   ///< A number, a container or a weight has changed.
    Branch,  ///< A number that is an input has taken another branch.
    Shape,
    Other,
  };

  const FoldingPolicy& policy() const { return policy_; }

  /// Counts a miss against whatever fails the guards of a plan.
  Miss count(const Guards& guards, const interpret::Registers& registers, Found& found);
  /// Follows that when the new plan is there. A new shape gets a new plan however often one comes, unless such plans
  /// keep being `wasted`: they run once, and differ only in instructions that the interpreter would run as well. Says
  /// whether that has just been decided.
  bool count_new_shape(bool wasted);

  /// Whether the last miss was due to a tensor's type.
  bool has_new_shape() const { return reshaped_.has_value(); }

  /// Takes those of each conversion.
  void note(NodeHashes hashes);
  /// The nodes that differed between the last two conversions that had hashes. It forgets them.
  std::vector<NodeInModule> take_changed_nodes() { return std::exchange(changed_, {}); }

  /// A plan that ran often was worth making, so the misses before it no longer count.
  void forgive() {
    source_misses_.clear();
    weight_misses_.clear();
    guarded_value_misses_ = 0;
  }

 private:
  FoldingPolicy policy_;
  std::map<Source, int> source_misses_;
  std::map<const Storage*, int> weight_misses_;
  int guarded_value_misses_ = 0;
  std::optional<Source> reshaped_;  // What the last miss was due to, if that was a tensor's type.
  int wasted_plans_ = 0;            // In a row.
  NodeHashes hashes_;
  std::vector<NodeInModule> changed_;
};

}  // namespace rush::compiler
