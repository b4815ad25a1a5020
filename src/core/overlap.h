#pragma once

#include "rushlight/core/tensor.h"

namespace rush {

/// Whether the stretches of memory that two real tensors span have a byte in common, whatever their storages.
bool overlap(const Tensor& a, const Tensor& b);

}  // namespace rush
