#include "compiler/partition.h"

#include <algorithm>
#include <array>
#include <utility>

#include "compiler/dataflow/buffer_table.h"

namespace rush::compiler {
namespace {

enum Side : uint8_t { kHost, kDevice };

/// One buffer in all its versions. The dataflow's inputs and outputs come first, in the order of a frame.
struct Allocation {
  std::shared_ptr<Storage> first_version;
  size_t last_part = 0;  // The last that reads it.
};

struct Part {
  Side side;
  std::unique_ptr<Executable> executable;
  size_t stage_count = 0;
  // These hold numbers of allocations.
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  std::vector<size_t> updated;
};

/// Where the allocations lie during one run. Each may have a copy on either side, which is made when it is needed.
class Residency {
 public:
  Residency(const Target& target, const std::vector<Allocation>& allocations, const Frame& frame, size_t input_count)
      : target_(target), allocations_(allocations), copies_(allocations.size()) {
    for (size_t i = 0; i < frame.buffers.size(); ++i) copies_[i][kHost] = {nullptr, frame.buffers[i], i < input_count};
  }

  std::byte* for_reading(size_t allocation, Side side) {
    Copy& copy = place(allocation, side);
    if (!std::exchange(copy.is_current, true)) {
      const std::byte* other = copies_[allocation][1 - side].data;
      const int64_t bytes = allocations_[allocation].first_version->size();
      side == kDevice ? target_.backend->upload(copy.data, other, bytes)
                      : target_.backend->download(copy.data, other, bytes);
    }
    return copy.data;
  }

  std::byte* for_writing(size_t allocation, Side side) {
    copies_[allocation][1 - side].is_current = false;
    copies_[allocation][side].is_current = true;
    return place(allocation, side).data;
  }

  void release(size_t allocation) { copies_[allocation] = {}; }

 private:
  struct Copy {
    std::shared_ptr<Storage> owner;  // Null for the caller's memory.
    std::byte* data = nullptr;
    bool is_current = false;
  };

  Copy& place(size_t allocation, Side side) {
    Copy& copy = copies_[allocation][side];
    if (copy.data == nullptr) {
      copy.owner =
          (side == kHost ? target_.host : target_.backend)->allocate(allocations_[allocation].first_version->size());
      copy.data = copy.owner->data();
    }
    return copy;
  }

  const Target& target_;
  const std::vector<Allocation>& allocations_;
  std::vector<std::array<Copy, 2>> copies_;
};

class PartitionedExecutable final : public Executable {
 public:
  PartitionedExecutable(Dataflow dataflow, const Target& target, CompilePart compile_part)
      : target_(target),
        input_count_(dataflow.inputs.size()),
        external_count_(dataflow.inputs.size() + dataflow.outputs.size()) {
    BufferTable<size_t> allocation_of;
    std::vector<Dataflow> pieces = cut(std::move(dataflow), allocation_of);
    for (size_t i = 0; i < pieces.size(); ++i) {
      connect(i, pieces[i], allocation_of);
      Part& part = parts_[i];
      part.executable = compile_part(part.side == kHost ? *target.host : *target.backend, std::move(pieces[i]));
      part.stage_count = part.executable->stages().size();
      if (part.side == kHost) arena_size_ = std::max(arena_size_, part.executable->arena_size());
    }
  }

  void run(Frame& frame) const override {
    Residency residency(target_, allocations_, frame, input_count_);
    double* seconds = frame.seconds;
    for (size_t i = 0; i < parts_.size(); ++i) {
      const Part& part = parts_[i];
      const std::shared_ptr<Storage> device_arena =
          part.side == kDevice ? target_.backend->allocate(part.executable->arena_size()) : nullptr;
      Frame inner{.arena = device_arena ? device_arena->data() : frame.arena, .seconds = seconds};
      for (const size_t input : part.inputs) inner.buffers.push_back(residency.for_reading(input, part.side));
      for (const size_t target : part.updated) residency.for_writing(target, part.side);
      for (const size_t output : part.outputs) inner.buffers.push_back(residency.for_writing(output, part.side));
      try {
        part.executable->run(inner);
      } catch (...) {
        frame.failed = inner.failed;
        finish(i, residency);  // The caller may keep the outputs that were computed before the error.
        throw;
      }
      finish(i, residency);
      if (seconds != nullptr) seconds += part.stage_count;
    }
  }

  int64_t arena_size() const override { return arena_size_; }

  std::vector<Stage> stages() const override {
    std::vector<Stage> all;
    for (const Part& part : parts_) std::ranges::copy(part.executable->stages(), std::back_inserter(all));
    return all;
  }

 private:
  /// Deals the instructions out to parts, and numbers the allocations.
  std::vector<Dataflow> cut(Dataflow dataflow, BufferTable<size_t>& allocation_of) {
    const auto number = [&](const std::shared_ptr<Storage>& buffer) {
      if (allocation_of.emplace(buffer.get(), allocations_.size()).second) allocations_.push_back({buffer});
    };
    for (const Tensor& input : dataflow.inputs) number(input.storage());
    for (const std::shared_ptr<Storage>& output : dataflow.outputs) number(output);

    std::vector<Dataflow> pieces;
    for (Instruction& instruction : dataflow.instructions) {
      Side side = target_.backend->supports(instruction) ? kDevice : kHost;
      if (instruction.is_update()) {
        const size_t target = allocation_of.at(instruction.args[0].tensor().storage().get());
        allocation_of[instruction.results[0].storage().get()] = target;
        if (target < external_count_) side = kHost;  // There it costs only the part that it writes.
      }
      if (parts_.empty() || parts_.back().side != side) {
        parts_.push_back({side});
        pieces.emplace_back();
      }
      for (const Tensor& result : instruction.results) number(result.storage());
      for_each_tensor(instruction, [&](const Tensor& x) {
        if (!is_constant(x)) allocations_[allocation_of.at(x.storage().get())].last_part = parts_.size() - 1;
      });
      pieces.back().instructions.push_back(std::move(instruction));
    }
    return pieces;
  }

  /// Makes inputs of the buffers that a part reads from before it, and outputs of those that outlive it.
  void connect(size_t index, Dataflow& piece, const BufferTable<size_t>& allocation_of) {
    Part& part = parts_[index];
    BufferSet known;
    for (const Instruction& instruction : piece.instructions) {
      for_each_tensor(instruction, [&](const Tensor& x) {
        if (is_constant(x) || !known.insert(x.storage().get()).second) return;
        piece.inputs.push_back(bytes_of(x.storage()));
        part.inputs.push_back(allocation_of.at(x.storage().get()));
      });
      for (const Tensor& result : instruction.results) {
        known.insert(result.storage().get());
        const size_t allocation = allocation_of.at(result.storage().get());
        if (instruction.is_update()) {
          if (std::ranges::count(part.inputs, allocation) > 0) part.updated.push_back(allocation);
        } else if (allocation < external_count_ || allocations_[allocation].last_part > index) {
          piece.outputs.push_back(result.storage());
          part.outputs.push_back(allocation);
        }
      }
    }
  }

  /// Brings a part's share of the outputs to the host, and frees what no later part reads.
  void finish(size_t index, Residency& residency) const {
    for (const size_t output : parts_[index].outputs) {
      if (output < external_count_) residency.for_reading(output, kHost);
    }
    for (const size_t input : parts_[index].inputs) {
      if (allocations_[input].last_part == index) residency.release(input);
    }
  }

  Target target_;
  size_t input_count_;
  size_t external_count_;
  std::vector<Allocation> allocations_;
  std::vector<Part> parts_;
  int64_t arena_size_ = 0;
};

}  // namespace

std::unique_ptr<Executable> compile_in_parts(Dataflow dataflow, const Target& target, CompilePart compile_part) {
  return std::make_unique<PartitionedExecutable>(std::move(dataflow), target, compile_part);
}

}  // namespace rush::compiler
