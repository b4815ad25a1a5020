// What passes need to know about the readers and writers of buffers.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "compiler/dataflow/dataflow.h"

namespace rush::compiler {

using Buffers = std::unordered_set<const Storage*>;

/// The buffers whose memory is the caller's: the inputs and the outputs, in all their versions.
Buffers escaping_buffers(const Dataflow& dataflow);

/// The outputs, and the targets and results of updates. No pass may fuse one away, merge it or change its layout.
Buffers pinned_buffers(const Dataflow& dataflow);

/// For each buffer, its views among the instructions' arguments.
std::unordered_map<const Storage*, std::vector<Tensor>> views_by_buffer(const Dataflow& dataflow);

/// Says how far down a pass may move an instruction: not past an update of a buffer that it reads.
class UpdateOrder {
 public:
  explicit UpdateOrder(const Dataflow& dataflow);

  bool can_move(const Instruction& instruction, const Instruction& to) const;
  bool is_overwritten(const Storage& buffer) const { return overwritten_at_.contains(&buffer); }

 private:
  std::unordered_map<const Storage*, uint32_t> overwritten_at_;
};

/// Whether the consumer's first argument is the producer's first result, and no other view of it.
bool reads_as_made(const Instruction& consumer, const Instruction& producer);

/// Removes the instructions whose operator a pass has set to null.
void sweep(Dataflow& dataflow);

/// Tries to make a producer do the work, and give the result, of a consumer whose argument `index` is its result.
/// It says whether the consumer can go.
using Absorb = FunctionRef<bool(Instruction& producer, Instruction& consumer, size_t index)>;

/// Offers each producer the consumer that alone reads its result, and then the one after that.
void fuse_into_producers(Dataflow& dataflow, FunctionRef<bool(const Instruction&)> is_producer, Absorb absorb);

}  // namespace rush::compiler
