#pragma once

#include "rushlight/ops/indexing.h"

namespace rush::ops {

/// How many dimensions of its tensor an index uses up. An ellipsis counts as none.
int64_t dims_taken(const Index& index);

/// The same indices for a tensor of `rank` dimensions, with slices in place of an ellipsis, and ints in place of
/// integer tensors with no dimensions. They then mean the same for any tensor whose first `rank` sizes are alike.
Indices spell_out(const Indices& indices, int64_t rank);

/// Whether spelled-out indices select a view.
bool selects_view(const Indices& indices);

}  // namespace rush::ops
