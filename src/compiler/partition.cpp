#include "compiler/partition.h"

#include <algorithm>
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

/// Where the allocations lie during one run. A storage keeps its own copies on the two sides. The exception is the
/// caller's memory on the host or on another device, for which a storage on the device stands in.
class Placement {
 public:
  Placement(Accelerator& device, const std::vector<Allocation>& allocations, const Frame& frame)
      : device_(device), allocations_(allocations), places_(allocations.size()) {
    for (size_t i = 0; i < frame.tensors.size(); ++i) {
      const Tensor& x = frame.tensors[i];
      places_[i] = {x.storage(), x.numel() == 0 ? 0 : x.offset() * size_of(x.dtype())};
    }
  }

  std::byte* for_reading(size_t allocation, Side side) {
    const Place& place = places_[allocation];
    if (side == kDevice && !place.storage->can_reside_on(&device_)) stand_in_for(allocation);
    return place.storage->read_on(device_of(side)) + place.offset;
  }

  /// It must have been asked for for reading.
  void for_updating(size_t allocation, Side side) {
    places_[allocation].storage->overwrite_on(device_of(side));
    places_[allocation].is_updated = true;
  }

  std::byte* for_filling(size_t allocation, Side side) {
    Place& place = places_[allocation];
    if (!place.storage) place.storage = Storage::allocate(size_of_allocation(allocation), &device_);
    place.is_updated = true;
    return place.storage->overwrite_on(device_of(side));
  }

  void release(size_t allocation) { places_[allocation] = {}; }

  /// Brings the writes to one of the frame's tensors to where the caller will look for them.
  void write_back(size_t allocation, const Tensor& original) {
    const Place& place = places_[allocation];
    if (!place.is_updated) return;
    Storage& storage = *original.storage();
    if (place.storage.get() != &storage && original.numel() > 0) {
      transfer(nullptr, storage.update_on(nullptr) + original.offset() * size_of(original.dtype()), &device_,
               place.storage->read_on(&device_), place.storage->size());
    }
    storage.finish_write();
  }

 private:
  struct Place {
    std::shared_ptr<Storage> storage;
    int64_t offset = 0;
    bool is_updated = false;
  };

  Accelerator* device_of(Side side) const { return side == kDevice ? &device_ : nullptr; }
  int64_t size_of_allocation(size_t allocation) const { return allocations_[allocation].first_version->size(); }

  void stand_in_for(size_t allocation) {
    Place& place = places_[allocation];
    std::shared_ptr<Storage> copy = Storage::allocate(size_of_allocation(allocation), &device_);
    transfer(&device_, copy->read_on(&device_), nullptr, place.storage->data() + place.offset, copy->size());
    place = {std::move(copy), 0, place.is_updated};
  }

  Accelerator& device_;
  const std::vector<Allocation>& allocations_;
  std::vector<Place> places_;
};

class PartitionedExecutable final : public Executable {
 public:
  PartitionedExecutable(Dataflow dataflow, const Target& target, CompilePart compile_part)
      : target_(target), external_count_(dataflow.inputs.size() + dataflow.outputs.size()) {
    BufferTable<size_t> allocation_of;
    std::vector<Dataflow> pieces = cut(std::move(dataflow), allocation_of);
    for (size_t i = 0; i < pieces.size(); ++i) {
      connect(i, pieces[i], allocation_of);
      Part& part = parts_[i];
      part.executable = compile_part(part.side == kHost ? *target.host : *target.backend, std::move(pieces[i]));
      part.stage_count = part.executable->stages().size();
      arena_size_ = std::max(arena_size_, part.executable->arena_size());
      device_arena_size_ = std::max(device_arena_size_, part.executable->device_arena_size());
    }
  }

  void run(Frame& frame) const override {
    Placement placement(*target_.backend->device(), allocations_, frame);
    const auto write_back = [&] {
      for (size_t i = 0; i < external_count_; ++i) placement.write_back(i, frame.tensors[i]);
    };
    try {
      run_parts(frame, placement);
    } catch (...) {
      write_back();
      throw;
    }
    write_back();
  }

  int64_t arena_size() const override { return arena_size_; }
  int64_t device_arena_size() const override { return device_arena_size_; }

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
      const Side side = target_.backend->supports(instruction) ? kDevice : kHost;
      if (instruction.is_update()) {
        const size_t target = allocation_of.at(instruction.args[0].tensor().storage().get());
        allocation_of[instruction.results[0].storage().get()] = target;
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

  void run_parts(Frame& frame, Placement& placement) const {
    for (size_t i = 0; i < parts_.size(); ++i) {
      const Part& part = parts_[i];
      frame.buffers.clear();
      for (const size_t input : part.inputs) frame.buffers.push_back(placement.for_reading(input, part.side));
      for (const size_t output : part.outputs) frame.buffers.push_back(placement.for_filling(output, part.side));
      for (const size_t target : part.updated) placement.for_updating(target, part.side);
      part.executable->run(frame);
      if (frame.seconds != nullptr) frame.seconds += part.stage_count;
      for (const size_t input : part.inputs) {
        if (input >= external_count_ && allocations_[input].last_part == i) placement.release(input);
      }
    }
  }

  Target target_;
  size_t external_count_;
  std::vector<Allocation> allocations_;
  std::vector<Part> parts_;
  int64_t arena_size_ = 0;
  int64_t device_arena_size_ = 0;
};

}  // namespace

std::unique_ptr<Executable> compile_in_parts(Dataflow dataflow, const Target& target, CompilePart compile_part) {
  return std::make_unique<PartitionedExecutable>(std::move(dataflow), target, compile_part);
}

}  // namespace rush::compiler
