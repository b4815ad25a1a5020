#pragma once

#include "base/context.h"
#include "core/storage.h"
#include "rushlight/core/tensor.h"

namespace rush::ops {

/// Whether a trace or a conversion is listening to operator calls.
inline bool calls_are_observed() { return context().tracer != nullptr || context().recorder != nullptr; }

/// Whether gradients have ever concerned the tensor. Work on one that they haven't, while calls aren't observed, may
/// take a shortcut past the operator table.
inline bool has_history(const Tensor& x) { return x.variable() != nullptr || x.storage()->history() != nullptr; }

}  // namespace rush::ops
