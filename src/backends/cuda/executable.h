#pragma once

#include <list>
#include <vector>

#include "backends/cuda/program.h"
#include "base/mutex.h"

namespace rush::cuda {

/// A dataflow as kernels and library calls, with its constants uploaded and its buffers laid out in one arena. Its
/// first run in an arena queues them one by one. The second captures them as a CUDA graph, which later runs replay.
class GpuExecutable final : public compiler::Executable {
 public:
  GpuExecutable(const Gpu& gpu, compiler::Dataflow dataflow, const compiler::Target& target,
                compiler::PlanConstants& constants);

  /// Returns when the work is queued, or if a step can fail, when it is done.
  void run(compiler::Frame& frame) const override;
  int64_t device_arena_size() const override { return arena_size_; }
  std::vector<Stage> stages() const override;

 private:
  /// An address among a step's arguments that is known only when it runs.
  struct Relocation {
    size_t place;
    int buffer;  // One of the frame's, or -1 for the arena.
    int64_t offset;
  };

  struct Step {
    size_t stage;
    Launch launch;
    std::unique_ptr<LibraryCall> call;  // If set, it runs in place of `launch`.
    std::vector<std::byte> arguments;
    std::vector<Relocation> relocations;
  };

  /// The graph for one arena, and the frame's buffers as it has them.
  struct Replay {
    std::byte* arena;
    std::unique_ptr<Graph> graph;
    std::vector<std::byte*> buffers;
    std::vector<std::pair<const Step*, GraphNode>> nodes;  // Of the kernels that use those.
  };

  void place_steps(Program& program, std::span<const Function> functions);
  const std::byte* bind(const Step& step, compiler::Frame& frame) const;
  void enqueue(const Step& step, Stream stream, compiler::Frame& frame) const;
  void run_timed(compiler::Frame& frame) const;
  bool replay(compiler::Frame& frame) const;
  void capture(Replay& replay, compiler::Frame& frame) const;
  void raise_fault(compiler::Frame& frame) const;

  const Gpu& gpu_;
  compiler::Dataflow dataflow_;
  bool is_replayed_;
  std::vector<Step> steps_;
  std::vector<double> flops_;
  int64_t arena_size_ = 0;
  int64_t fault_offset_ = -1;  // In the arena.

  mutable Mutex mutex_;
  mutable std::list<Replay> replays_;  // The latest first.
};

}  // namespace rush::cuda
