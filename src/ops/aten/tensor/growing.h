// A tensor that grows by `cat` in eager calls, as a decoder's cache of keys and values does, costs only its new part.
//
// PyTorch's result is contiguous, so with `[batch, heads, time, depth]` every head moves at each step. Ours has the
// same sizes and strides, but its storage is a deferred copy of rows that have room to spare. The next `cat`, attention
// and batched products read those rows. Anything else asks for the bytes, and so has the copy made.
#pragma once

#include "ops/dispatch/operator.h"

namespace rush::ops {

/// The result of an eager call on the host, if it appends to a growing tensor or repeats the heads of one. Otherwise it
/// is undefined, and the call is to run as usual.
Tensor run_on_growing(const Operator& op, Args args);

/// For an eager call that only reads `x` and takes any strides: the same elements where they lie, or else `x` itself.
Tensor where_it_lies(const Tensor& x);

/// Likewise if `x` is `[batch, head, row, column]` and its heads are repeats: each head once. Otherwise undefined.
Tensor distinct_heads(const Tensor& x);

}  // namespace rush::ops
