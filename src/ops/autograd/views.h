#pragma once

#include "ops/autograd/grad_fn.h"
#include "ops/autograd/region.h"

// The gradients of all views and all writes, worked out from where their elements lie.

namespace rush::autograd {

/// The edge of the region `part` of a tensor that covers `whole` and has the edge `source`.
Edge view_edge(Edge source, const Region& whole, const Region& part);

/// Throws if a taped operator may not write to the tensor.
void check_writable(const Tensor& target);

/// What becomes of the contents that a write covers.
enum class Overwritten : uint8_t {
  Lost,      ///< They get a gradient of zero.
  Consumed,  ///< The source was computed from them, so those zeros may be left out.
};

/// Enters in the target's history that it has been overwritten by a tensor of its shape, which had the edge `source`.
void note_write(const Tensor& target, Edge source, DType source_dtype, Overwritten overwritten);

}  // namespace rush::autograd
