#pragma once

#include <memory>
#include <optional>

#include "compiler/cache/plan_cache.h"
#include "program/interpreter/interpreter.h"

namespace rush::compiler {

/// Hears of the plans that a call runs.
class PlanListener {
 public:
  /// `seconds` has one entry for each stage. A plan that failed, so that the interpreter runs instead, has none.
  virtual void ran(const std::shared_ptr<const Plan>& plan, const interpret::Site& start,
                   std::span<const double> seconds, const Frame& frame) = 0;

 protected:
  ~PlanListener() = default;
};

/// Runs the regions of one call as plans.
class Runner final : public interpret::RegionRunner {
 public:
  Runner(PlanCache& plans, const Target& target, PlanListener* listener = nullptr)
      : plans_(plans), target_(target), listener_(listener), workspace_(plans.workspaces().borrow()) {}
  ~Runner() { plans_.workspaces().give_back(workspace_); }
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  Progress run(const ir::Block& block, size_t begin, interpret::Registers& registers, interpret::Trace& trace) override;

  /// If set, no plan is made, and this says whether the call's arguments are like some that were compiled. If they are,
  /// the interpreter runs what the model's own values have left without a plan. Any other miss throws.
  std::optional<FunctionRef<bool()>> was_compiled;
  /// The body of the function that is called, and tensors of the caller's that its result may be computed in.
  struct {
    const ir::Block* body = nullptr;
    const Value* outputs = nullptr;
  } offer;

 private:
  void excuse_miss(const Region& region);

  PlanCache& plans_;
  Target target_;
  PlanListener* listener_;
  Workspace& workspace_;
  bool has_read_dynamic_value_ = false;
  bool is_excused_ = false;
};

}  // namespace rush::compiler
