// The passes that suit the CPU's kernels. backend.cpp has their order.
#pragma once

#include "compiler/dataflow/dataflow.h"

namespace rush::cpu {

using namespace compiler;

/// Has attention and batched products read each head of keys or values once, in place of a copy that repeats it.
void share_heads(Dataflow& dataflow);

/// Has a convolution read zeros past its input's edges, in place of a copy that is padded with them.
void fold_padding(Dataflow& dataflow);

/// Has products and lookups read the integers or the 16-bit floats that their weight is expanded from.
void read_compressed_weights(Dataflow& dataflow);

/// Has an integer convolution round its result to the bytes that the next one takes.
void fuse_quantization(Dataflow& dataflow);

/// Keeps 16-bit values in float32 between instructions. It comes before the passes that need that dtype.
void widen_halves(Dataflow& dataflow);

/// Where arithmetic turns integers into a product's factors, as PT2E and torchao write it, has the product read those.
void find_integer_products(Dataflow& dataflow);

/// Folds a sum and a function of each byte into the integer product before them.
void fuse_requantization(Dataflow& dataflow);

/// Where an image's channels are scaled and then mixed or rounded, as after squeeze-and-excite, scales the weights or
/// the steps of the rounding instead.
void fold_gates(Dataflow& dataflow);

/// Joins a depthwise convolution with the pointwise ones on either side of it, or with the mean of its result.
void fuse_separable_blocks(Dataflow& dataflow);

/// Has an encoder's products and attention leave out the tokens that its mask hides at the end of each sequence.
void skip_padding(Dataflow& dataflow);

/// Has convolutions write their results where a `cat` of channels wants them. It comes after layouts are chosen.
void place_convolutions(Dataflow& dataflow);

/// Marks the runs of instructions that gain from going a band of rows at a time. No later pass may move one.
void form_bands(Dataflow& dataflow);

/// Has the elementwise instructions outside bands write their results where a `cat` or a padding wants them.
void place_loops(Dataflow& dataflow);

}  // namespace rush::cpu
