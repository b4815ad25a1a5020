#pragma once

#include "tensordict/node.h"

// Moving the tensors of a dict to other memory, while the dict stays the same.

namespace rush::tensordict {

/// Tells plans that others may write to the tensor's memory unseen.
Tensor exposed(const Tensor& x);

/// Moves those that are on the heap to memory that a forked process shares.
void share_tensors(const TensorDict& dict);

/// Gives `dict` the tensors of a saved copy of it.
void take_tensors(const TensorDict& dict, const TensorDict& copy);

}  // namespace rush::tensordict
