#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "compiler/dataflow/dataflow.h"

namespace rush::passes {

/// The buffers that are read after the last instruction: outputs, and the contents of updates. A pass leaves them
/// where and as they are.
std::unordered_set<const Storage*> escaping_buffers(const convert::Dataflow& dataflow);

/// For each buffer, its views among the instructions' arguments.
std::unordered_map<const Storage*, std::vector<Tensor>> views_by_buffer(const convert::Dataflow& dataflow);

/// Whether the consumer's first argument is the producer's first result, and no other view of it.
bool reads_as_made(const convert::Instruction& consumer, const convert::Instruction& producer);

/// Removes the instructions whose operator a pass has set to null.
void sweep(convert::Dataflow& dataflow);

/// Tries to make a producer do the work, and give the result, of a consumer whose argument `position` is its result.
/// It says whether the consumer can go.
using Absorb = FunctionRef<bool(convert::Instruction& producer, convert::Instruction& consumer, size_t position)>;

/// Offers each producer the consumer that alone reads its result, and then the one after that.
void fuse_into_producers(convert::Dataflow& dataflow, FunctionRef<bool(const convert::Instruction&)> is_producer,
                         Absorb absorb);

}  // namespace rush::passes
