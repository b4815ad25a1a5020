#pragma once

#include <memory>
#include <vector>

#include "base/budget.h"
#include "compiler/cache/resources.h"
#include "compiler/capture/converter.h"

namespace rush::compiler {

class CompiledTape;

/// A region, ready to run: guards, an executable and effects. It is immutable, so any number of threads may run it.
class Plan {
 public:
  /// If compiling throws an Error, the plan has no executable, and that is its obstacle. `resizable` is the pipeline's.
  Plan(Conversion conversion, const interpret::Site& start, const Target& target, Resources& resources,
       Progress* resizable = nullptr);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  /// Its dataflow has the inputs and the outputs, but no instructions: those have gone to the executable.
  const Conversion& conversion() const { return conversion_; }
  /// Null if the interpreter has to run the nodes that the conversion covers.
  const Executable* executable() const { return executable_.get(); }

  /// About how much memory its instructions take, and the constants that it was the first to need.
  int64_t code_bytes() const { return code_bytes_; }
  int64_t constant_bytes() const { return constants_ ? constants_->bytes_added() : 0; }

  /// Announces the writes to the inputs in `workspace.found`. False if one of them may not be written.
  bool claim_inputs(const Workspace& workspace) const;

  /// Runs on the values in `workspace.found`, for which the guards hold. `workspace.outputs` has an entry for each
  /// output, which is null unless the caller supplies it. If an instruction throws, the writes and assignments before
  /// it stand, and `trace` says where it is. `seconds`, if not null, receives each stage's time.
  void run(Workspace& workspace, interpret::Registers& registers, interpret::Trace& trace, double* seconds) const;

 private:
  void bind(Workspace& workspace) const;
  void make_values(Workspace& workspace, bool has_failed) const;

  Conversion conversion_;
  Accelerator* device_;
  std::optional<PlanConstants> constants_;
  std::unique_ptr<Executable> executable_;
  std::shared_ptr<const CompiledTape> tape_;  // Null unless gradients concern what leaves the region.
  int64_t code_bytes_;
  Charge charge_;
};

}  // namespace rush::compiler
