#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "rushlight/core/tensor.h"

// For a language binding: tensors whose memory belongs to another framework.

namespace rush {

/// A tensor over the same memory that plans take as a constant, and so pack and fold. Once its owner has written to
/// it, call `mutable_bytes()` before the next use.
Tensor borrow_as_weight(const Tensor& tensor);

/// For each tensor, a number that changes with the memory that it covers. It finds writes that nobody has counted, and
/// misses one with a chance of 2^-32. `threads` is as in `LoadOptions`.
std::vector<uint64_t> checksums(std::span<const Tensor> tensors, int threads = 0);

/// Makes a tensor require gradients as one that was computed elsewhere does. Unlike a leaf, it may be written in place.
void require_grad_as_result(const Tensor& tensor);

}  // namespace rush
