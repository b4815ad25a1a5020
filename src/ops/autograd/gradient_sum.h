#pragma once

#include <map>
#include <memory>

#include "rushlight/core/tensor.h"

namespace rush::autograd {

/// The gradients that have reached one tensor so far. It adds in place wherever nothing else could see that.
class GradientSum {
 public:
  void add(Tensor gradient);
  /// Adds to the part from `start` on along `dim` of a tensor with these sizes. The parts are joined in the end, which
  /// is one pass over the tensor. False if this one can't be joined with those so far, and then nothing is added.
  bool add_slice(const Tensor& gradient, const Dims& sizes, int64_t dim, int64_t start);
  /// The sum in a dense layout, for the caller to add to a part of. It is not for a pass that is being taped.
  const Tensor& writable(const TensorType& layout);

  /// Undefined if nothing has been added.
  Tensor take();

 private:
  struct Slices {
    Dims sizes;
    int64_t dim;
    std::map<int64_t, Tensor> by_start;
  };

  Tensor total_;
  bool is_writable_ = false;  // `total_` is what `writable` last gave, and nothing else has seen it.
  std::unique_ptr<Slices> slices_;
};

/// Whether the gradient may be overwritten: it fills a storage that nothing else refers to, and is being neither taped
/// nor compiled.
bool claim(Tensor& gradient);
/// The gradient itself if it can be claimed and has this layout, and else a copy that does.
Tensor claim_or_copy(Tensor gradient, const TensorType& layout);

/// `total += gradient`, for tensors of one shape and dtype that share no memory.
void add_in_place(const Tensor& total, const Tensor& gradient);

/// Undoes the broadcasting and the conversion that an argument of these sizes and this dtype went through.
Tensor reduced_to(const Tensor& gradient, const Dims& sizes, DType dtype);

}  // namespace rush::autograd
