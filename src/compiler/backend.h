// The seam between the compiler and a device.
#pragma once

#include <compare>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/constants/pool.h"
#include "compiler/dataflow/dataflow.h"

namespace rush::compiler {

class Backend;

/// What a plan is compiled for. It is part of the plan's key.
struct Target {
  const Backend* backend;
  const Backend* host;  ///< Runs what `backend` lacks. It supports every instruction, in the host's memory.
  int threads = 1;
  bool winograd = true;  ///< Whether convolutions may trade some precision for speed.

  friend auto operator<=>(const Target&, const Target&) = default;
};

/// A rewrite of a dataflow that keeps its results. Its arithmetic on constants gives derived constants.
struct Pass {
  std::string_view name;
  void (*run)(Dataflow& dataflow);
};

/// The memory of one run of an executable. All its addresses are on the executable's device.
struct Frame {
  std::vector<std::byte*> buffers;      ///< The dataflow's inputs, and then its outputs.
  std::byte* arena = nullptr;           ///< For the executable's own use.
  double* seconds = nullptr;            ///< If not null, it receives the time of each stage.
  const Instruction* failed = nullptr;  ///< Receives the instruction that threw, if one does.
  std::vector<void*> addresses;         ///< Working space on the host, kept so that a run needn't allocate it.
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
  virtual int64_t arena_size() const = 0;
  /// In the order in which they run.
  virtual std::vector<Stage> stages() const = 0;
};

/// How one device runs dataflows. It must outlive the plans that it compiles.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;

  /// Uninitialised memory on the device.
  virtual std::shared_ptr<Storage> allocate(int64_t bytes) const = 0;
  /// Copies from the host to the device, and back.
  virtual void upload(std::byte* to, const std::byte* from, int64_t bytes) const = 0;
  virtual void download(std::byte* to, const std::byte* from, int64_t bytes) const = 0;

  /// Asked of instructions that only the general passes have seen.
  virtual bool supports(const Instruction& instruction) const = 0;
  /// What to run, in order, on a dataflow of supported instructions before `compile` gets it.
  virtual std::span<const Pass> passes() const = 0;
  /// `constants` outlives the result.
  virtual std::unique_ptr<Executable> compile(Dataflow dataflow, const Target& target,
                                              PlanConstants& constants) const = 0;
};

}  // namespace rush::compiler
