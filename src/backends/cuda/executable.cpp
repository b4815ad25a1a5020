#include "backends/cuda/executable.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "backends/cuda/gpu.h"
#include "backends/cuda/lowering/lowering.h"
#include "base/check.h"
#include "base/integers.h"
#include "compiler/arena_layout.h"
#include "ops/aten/math/element_functions.h"
#include "ops/aten/tensor/indices.h"

namespace rush::cuda {
namespace {

using namespace compiler;

// Each call that runs at the same time as others has an arena of its own.
constexpr size_t kMostReplays = 16;

}  // namespace

GpuExecutable::GpuExecutable(const Gpu& gpu, Dataflow dataflow, const Target& target, PlanConstants& constants)
    : gpu_(gpu), dataflow_(std::move(dataflow)) {
  Program program(gpu, dataflow_, target, constants);
  for (const Instruction& instruction : dataflow_.instructions) {
    program.begin(instruction);
    lower(program, instruction);
  }
  flops_ = program.flops();
  place_steps(program, gpu.kernels().load(program.sources()));
  is_replayed_ = !target.is_eager && steps_.size() > 1;
}

/// Gives each buffer room from the first step that uses it to the last.
void GpuExecutable::place_steps(Program& program, std::span<const Function> functions) {
  std::unordered_map<const Storage*, int64_t> uses_left;
  for (const Program::Step& step : program.steps()) {
    for (const auto& [x, place] : step.kernel.arrays) ++uses_left[program.memory_of(x)];
  }
  if (program.fault().defined()) ++uses_left[program.memory_of(program.fault())];

  ArenaLayout arena;
  std::unordered_map<const Storage*, int64_t> offsets;
  const auto room_for = [](const Storage* buffer) { return round_up(buffer->size(), kWorkspaceAlignment); };
  for (auto& [stage, kernel, source, call] : program.steps()) {
    const Launch launch{call ? nullptr : functions[source], kernel.blocks, kBlockSize};
    Step& step = steps_.emplace_back(Step{stage, launch, std::move(call), std::move(kernel.arguments)});
    for (const auto& [x, place] : kernel.arrays) {
      const int64_t offset = x.offset() * size_of(x.dtype());
      if (const std::byte* constant = program.constant_address(x)) {
        std::memcpy(&step.arguments[place], static_cast<const void*>(&constant), sizeof(constant));
      } else if (const int index = program.external_index(x); index >= 0) {
        step.relocations.push_back({place, index, offset});
      } else {
        const auto [start, is_new] = offsets.try_emplace(program.memory_of(x));
        if (is_new) start->second = arena.take(room_for(start->first));
        step.relocations.push_back({place, -1, start->second + offset});
      }
    }
    for (const auto& [x, place] : kernel.arrays) {
      const Storage* buffer = program.memory_of(x);
      if (--uses_left[buffer] == 0 && offsets.contains(buffer)) arena.give_back(offsets[buffer], room_for(buffer));
    }
  }
  if (program.fault().defined()) fault_offset_ = offsets.at(program.memory_of(program.fault()));
  arena_size_ = arena.size();
}

void GpuExecutable::run(Frame& frame) const {
  if (frame.seconds != nullptr) {
    run_timed(frame);
  } else if (!is_replayed_ || !replay(frame)) {
    for (const Step& step : steps_) enqueue(step, nullptr, frame);
  }
  if (fault_offset_ >= 0) raise_fault(frame);
}

/// The step's arguments with their addresses, in the frame's working space.
const std::byte* GpuExecutable::bind(const Step& step, Frame& frame) const {
  frame.addresses.resize(step.arguments.size() / sizeof(void*));
  std::memcpy(static_cast<void*>(frame.addresses.data()), step.arguments.data(), step.arguments.size());
  for (const auto& [place, buffer, offset] : step.relocations) {
    frame.addresses[place / sizeof(void*)] = (buffer < 0 ? frame.device_arena : frame.buffers[buffer]) + offset;
  }
  return reinterpret_cast<const std::byte*>(frame.addresses.data());
}

void GpuExecutable::enqueue(const Step& step, Stream stream, Frame& frame) const {
  Launch launch = step.launch;
  launch.arguments = bind(step, frame);
  if (!step.call) return gpu_.runtime().launch(stream, launch);
  LibraryOperands operands;
  std::memcpy(&operands, launch.arguments, sizeof(operands));
  step.call->run(stream, operands);
}

void GpuExecutable::run_timed(Frame& frame) const {
  using Clock = std::chrono::steady_clock;
  std::fill_n(frame.seconds, dataflow_.instructions.size(), 0);
  gpu_.runtime().synchronize();
  for (const Step& step : steps_) {
    const Clock::time_point start = Clock::now();
    enqueue(step, nullptr, frame);
    gpu_.runtime().synchronize();
    frame.seconds[step.stage] += std::chrono::duration<double>(Clock::now() - start).count();
  }
}

/// False on the first run in an arena. A shape that comes once isn't worth a graph, and the libraries load their code
/// on a first run, which they mustn't do during a capture.
bool GpuExecutable::replay(Frame& frame) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(replays_, frame.device_arena, &Replay::arena);
  if (found == replays_.end()) {
    replays_.push_front({frame.device_arena});
    if (replays_.size() > kMostReplays) replays_.pop_back();
    return false;
  }
  replays_.splice(replays_.begin(), replays_, found);
  Replay& replay = *found;
  if (!replay.graph) capture(replay, frame);

  const auto has_moved = [&](const Relocation& address) {
    return address.buffer >= 0 && replay.buffers[address.buffer] != frame.buffers[address.buffer];
  };
  std::unique_ptr<Graph> graph = std::move(replay.graph);  // One that fails halfway through is dropped.
  for (const auto& [step, node] : replay.nodes) {
    if (std::ranges::none_of(step->relocations, has_moved)) continue;
    Launch launch = step->launch;
    launch.arguments = bind(*step, frame);
    graph->update(node, launch);
  }
  replay.buffers = frame.buffers;
  graph->replay();
  replay.graph = std::move(graph);
  return true;
}

void GpuExecutable::capture(Replay& replay, Frame& frame) const {
  replay.nodes.clear();
  replay.buffers = frame.buffers;
  replay.graph = gpu_.runtime().capture([&](Stream stream) {
    for (const Step& step : steps_) {
      enqueue(step, stream, frame);
      if (std::ranges::any_of(step.relocations, [](const Relocation& address) { return address.buffer >= 0; })) {
        replay.nodes.emplace_back(&step, gpu_.runtime().latest_node(stream));
      }
    }
  });
}

/// Throws the error that the CPU would have thrown.
void GpuExecutable::raise_fault(Frame& frame) const {
  Fault fault{};
  gpu_.runtime().download(reinterpret_cast<std::byte*>(&fault), frame.device_arena + fault_offset_, sizeof(fault));
  if (fault.stage == 0) return;
  frame.failed = &dataflow_.instructions[fault.stage - 1];
  fault.size < 0 ? ops::divisor(0) : ops::checked_index(fault.index, fault.size);
}

std::vector<Executable::Stage> GpuExecutable::stages() const {
  std::vector<Stage> all;
  all.reserve(flops_.size());
  for (size_t i = 0; i < flops_.size(); ++i) all.push_back({&dataflow_.instructions[i], &gpu_, flops_[i]});
  return all;
}

}  // namespace rush::cuda
