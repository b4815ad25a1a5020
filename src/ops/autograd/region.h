#pragma once

#include "rushlight/core/tensor.h"

namespace rush::autograd {

/// Where a tensor's elements lie in its storage. Two regions say all that a gradient needs to know of a view.
struct Region {
  static Region of(const Tensor& x) { return {{x.dtype(), x.sizes(), x.strides()}, x.offset()}; }

  /// The same memory as real numbers: a complex region gains a last dimension of 2.
  Region as_real() const;
  /// Whether two elements may share a place.
  bool may_overlap() const;
  /// Whether the regions differ only in the order and the grouping of their dimensions.
  bool rearranges(const Region& other) const;
  /// This region of a tensor that holds the storage's elements from `origin` on.
  Tensor within(const Tensor& memory, int64_t origin) const;

  friend bool operator==(const Region&, const Region&) = default;

  TensorType type;
  int64_t offset = 0;
};

/// `x`, which has a value for each element of `from`, in the shape of a region that rearranges that one.
Tensor rearranged(const Tensor& x, const Region& from, const Region& to);

}  // namespace rush::autograd
