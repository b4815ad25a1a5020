// What making an adapter and merging it both need to know of its layer.
#pragma once

#include <vector>

#include "rushlight/module/module.h"

namespace rush::nn {

/// Hugging Face's Conv1D is a linear layer that holds its weight transposed.
bool has_transposed_weight(const Module& layer);

/// Whether it is a traced convolution whose groups don't divide `outputs`. Only its code tells how many it has.
bool has_groups_that_exclude(const Module& layer, int64_t outputs);

/// Sizes of small inputs that a layer might take, given its adapter's first factor. A trace takes only the number of
/// dimensions that it was traced with.
std::vector<Dims> probe_sizes(const Tensor& down);

}  // namespace rush::nn
