// The passes that suit any device.
#pragma once

#include "compiler/dataflow/dataflow.h"

namespace rush::compiler {

/// Removes the instructions whose results nothing uses.
void drop_dead_instructions(Dataflow& dataflow);

/// Keeps one of several instructions that compute the same thing.
void merge_duplicates(Dataflow& dataflow);

// A back end lists the following among its own passes, if it can lower what they make.

/// Folds batch norm, other per-channel scaling, a residual sum and an activation into the product before them.
void fuse_epilogues(Dataflow& dataflow);

/// Moves an epilogue's scale into the constant weights of each product for which that `pays`.
void scale_weights(Dataflow& dataflow, FunctionRef<bool(const Instruction&)> pays);

/// Where at most half of a result is read, computes only that part. It comes before loops are fused.
void narrow_to_demand(Dataflow& dataflow);

/// Joins elementwise instructions into fused loops. It comes after any pass that would rather take such an instruction
/// into another kernel.
void fuse_elementwise(Dataflow& dataflow);

/// Lays each buffer out the way its kernel writes it, wherever the buffer's views can follow. This is what keeps
/// images channels-last from one convolution to the next.
void choose_layouts(Dataflow& dataflow);

/// Removes the copies whose result lies just as their argument does.
void drop_copies(Dataflow& dataflow);

/// What a fused loop may hold. Numbers among the body's arguments don't count.
constexpr size_t kMostLoopArguments = 8;
constexpr size_t kLongestLoopBody = 12;

}  // namespace rush::compiler
