#pragma once

#include <memory>

#include "compiler/cache/plan_cache.h"
#include "program/interpreter/interpreter.h"

namespace rush::runtime {

/// Hears of the plans that a call runs.
class PlanListener {
 public:
  /// `seconds` has one entry for each stage. A plan whose conversion failed is reported too.
  virtual void ran(const std::shared_ptr<const Plan>& plan, const interpret::Site& start,
                   std::span<const double> seconds, const Workspace& workspace) = 0;

 protected:
  ~PlanListener() = default;
};

/// Runs the regions of one call as plans.
class Runner final : public interpret::RegionRunner {
 public:
  explicit Runner(PlanCache& plans, PlanListener* listener = nullptr)
      : plans_(plans), listener_(listener), workspace_(plans.borrow_workspace()) {}
  ~Runner() { plans_.give_back(std::move(workspace_)); }
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  Progress run(const ir::Block& block, size_t begin, interpret::Registers& registers, interpret::Trace& trace) override;

  /// False makes it throw where it finds no plan.
  bool may_plan = true;
  /// The body of the function that is called, and tensors of the caller's that its result may be computed in.
  struct {
    const ir::Block* body = nullptr;
    const Value* outputs = nullptr;
  } offer;

 private:
  PlanCache& plans_;
  PlanListener* listener_;
  std::unique_ptr<Workspace> workspace_;
};

}  // namespace rush::runtime
