#pragma once

#include <memory>
#include <vector>

#include "compiler/cache/workspace.h"
#include "compiler/capture/converter.h"
#include "compiler/constants/weight_cache.h"
#include "core/copy.h"
#include "ops/dispatch/step.h"

namespace rush::runtime {

/// A converted region, ready to run: its steps prepared, its weights packed and its memory laid out. It is immutable,
/// so any number of threads may run it at once.
class Plan {
 public:
  /// A place in memory, relative to one of the bases that a run sets up: null, the arena, the inputs, the outputs.
  struct Address {
    size_t base = 0;
    intptr_t offset = 0;
  };

  static constexpr size_t kFirstInput = 2;

  struct Stage {
    ops::Step step;
    std::vector<Address> operands;  ///< One for each slot of the step.
    const convert::Instruction* instruction;
    bool is_long = false;
  };

  Plan(convert::Conversion conversion, WeightCache& weights);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  const convert::Conversion& conversion() const { return conversion_; }
  const std::vector<Stage>& stages() const { return stages_; }
  int64_t arena_size() const { return arena_size_; }

  /// Runs on the values in `workspace.found`, for which the guards hold. `workspace.outputs` has an entry for each
  /// output, which is null unless the caller supplies it. If a step throws, nothing else has changed, and `trace` says
  /// where. `seconds`, if not null, receives each stage's time.
  void run(Workspace& workspace, interpret::Registers& registers, interpret::Trace& trace, double* seconds) const;

 private:
  class Builder;

  struct WriteBack {
    size_t read;
    Address contents;
    StridedCopy copy;
  };

  void set_up(Workspace& workspace) const;

  convert::Conversion conversion_;
  std::vector<Stage> stages_;
  std::vector<WriteBack> write_backs_;
  std::vector<std::shared_ptr<std::byte>> packed_;
  int64_t arena_size_ = 0;
};

}  // namespace rush::runtime
