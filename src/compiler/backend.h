// The seam between the compiler and a device.
#pragma once

#include <compare>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/context.h"
#include "compiler/constants/pool.h"
#include "compiler/dataflow/dataflow.h"
#include "core/accelerator.h"

namespace rush::compiler {

class Backend;

/// What a plan is compiled for. It is part of the plan's key.
struct Target {
  const Backend* backend;
  const Backend* host;  ///< Runs what `backend` lacks. It supports every instruction, in the host's memory.
  int threads = 1;
  bool winograd = true;  ///< Whether convolutions may trade some precision for speed.
  Tf32 tf32 = Tf32::Convolutions;
  bool is_eager = false;            ///< The dataflow is one call outside any plan, so its arena is new on each run.
  bool has_aligned_inputs = false;  ///< Each input of such a call starts at a multiple of 16 bytes.
  bool skips_padding = false;       ///< The results at an encoder's padded tokens aren't wanted.

  friend auto operator<=>(const Target&, const Target&) = default;
};

/// A rewrite of a dataflow that keeps its results. Its arithmetic on constants gives derived constants.
struct Pass {
  std::string_view name;
  void (*run)(Dataflow& dataflow);
  bool Target::* option = nullptr;  ///< If not null, it runs only for a target that has this set.
  /// It asks of sizes only whether they are equal, and reads constants only through `evaluate`. So what it did at two
  /// sets of sizes is right at others.
  bool outlasts_resizing = false;
};

/// The memory of one run of an executable.
struct Frame {
  /// The dataflow's inputs, and then its outputs. What a back end compiled gets addresses on its device.
  std::vector<std::byte*> buffers;
  std::vector<Tensor> tensors;          ///< The same for `compile_in_parts`, which takes them wherever they are.
  std::byte* arena = nullptr;           ///< For the executable's own use, on the host
  std::byte* device_arena = nullptr;    ///< and on the device.
  double* seconds = nullptr;            ///< If not null, it receives the time of each stage.
  const Instruction* failed = nullptr;  ///< Receives the instruction that threw, if one does.
  /// If set, the host's back end calls it between stages, with the number of those that have run.
  std::optional<FunctionRef<void(size_t)>> progress;
  std::vector<void*> addresses;  ///< Working space on the host, kept so that a run needn't allocate it.
};

/// A compiled dataflow. It is immutable, so any number of threads may run it at once.
class Executable {
 public:
  /// One instruction as it runs.
  struct Stage {
    const Instruction* instruction;
    const Backend* backend;
    double flops;
  };

  virtual ~Executable() = default;

  /// If a stage throws, those before it have taken effect, and none after it has.
  virtual void run(Frame& frame) const = 0;
  virtual int64_t arena_size() const { return 0; }
  virtual int64_t device_arena_size() const { return 0; }
  /// In the order in which they run.
  virtual std::vector<Stage> stages() const = 0;
};

/// How one device runs dataflows. It must outlive the plans that it compiles.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;
  /// Null if it works in the host's memory.
  virtual Accelerator* device() const = 0;

  /// Asked of instructions that only the general passes have seen.
  virtual bool supports(const Instruction& instruction) const = 0;
  /// What to run, in order, on a dataflow of supported instructions before `compile` gets it.
  virtual std::span<const Pass> passes() const = 0;
  /// `constants` outlives the result.
  virtual std::unique_ptr<Executable> compile(Dataflow dataflow, const Target& target,
                                              PlanConstants& constants) const = 0;
};

}  // namespace rush::compiler
