// The passes that suit any device.
#pragma once

#include "compiler/dataflow/dataflow.h"

namespace rush::compiler {

/// Removes the instructions whose results nothing uses.
void drop_dead_instructions(Dataflow& dataflow);

/// Keeps one of several instructions that compute the same thing.
void merge_duplicates(Dataflow& dataflow);

/// Joins elementwise instructions into fused loops. A back end that can lower those lists it among its own passes,
/// after any that would rather take such an instruction into another kernel.
void fuse_elementwise(Dataflow& dataflow);

/// What a fused loop may hold. Numbers among the body's arguments don't count.
constexpr size_t kMostLoopArguments = 8;
constexpr size_t kLongestLoopBody = 12;

}  // namespace rush::compiler
