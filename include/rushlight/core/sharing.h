#pragma once

#include "rushlight/core/tensor.h"

namespace rush {

/// Asks to hand a tensor's memory to code that may write to it unseen, such as NumPy. Refused for read-only memory
/// and for a model's weights, whose packed copies would go stale: share those read-only, or copy them.
bool expose_for_writing(const Tensor& tensor);
/// The same for as long as the result lives, which keeps the memory alive too. Null if it is refused.
std::shared_ptr<const void> lend_for_writing(const Tensor& tensor);

/// Like `expose_for_writing`, but it takes a weight too. Plans then read that weight anew at each call, which is
/// slower.
bool expose_even_a_weight(const Tensor& tensor);

/// Freezes a weight as loading does: saving writes `requires_grad` as `was_trainable`, until someone sets it.
void freeze_as_loaded(const Tensor& weight, bool was_trainable);
/// Undoes that: the weight requires gradients if it did when it was saved.
void thaw_as_saved(const Tensor& weight);

}  // namespace rush
