#pragma once

#include <memory>
#include <span>
#include <vector>

#include "compiler/cache/resources.h"
#include "compiler/capture/tape_effects.h"
#include "compiler/gradients/backward_plans.h"

namespace rush::compiler {

/// Joins each run of a plan to the tape, as one entry whose backward step is a plan too. Any thread may use it.
class CompiledTape : public std::enable_shared_from_this<CompiledTape> {
 public:
  CompiledTape(TapeEffects effects, Kept kept, const Target& target, std::shared_ptr<Resources> resources);

  /// Appends the memory in which a run leaves what its backward pass needs.
  void allocate_kept(std::vector<std::shared_ptr<Storage>>& outputs) const;
  /// Gives the values that a run has made their gradients. After a run that failed, a backward pass raises.
  void attach(std::span<const Value> made, std::span<const std::shared_ptr<Storage>> outputs, bool has_failed) const;

 private:
  class Run;
  class RunGradFn;

  /// Roots that lead to the same computed sources. Each group gets a grad_fn of its own, so that a result keeps alive
  /// only the earlier calls that it depends on.
  struct Group {
    std::vector<bool> has_source;
  };

  void form_groups();
  std::vector<Tensor> find_saved(std::span<const Value> made, std::span<const std::shared_ptr<Storage>> kept) const;

  TapeEffects effects_;
  Kept kept_;
  Accelerator* device_;
  std::shared_ptr<Resources> resources_;
  PlanConstants constants_;
  std::vector<Group> groups_;
  std::vector<size_t> group_of_root_;
  mutable BackwardPlans backward_plans_;
};

}  // namespace rush::compiler
