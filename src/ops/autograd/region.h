#pragma once

#include <optional>

#include "rushlight/core/tensor.h"

namespace rush::autograd {

struct Slice;

/// Where a tensor's elements lie in its storage. Two regions say all that a gradient needs to know of a view.
struct Region {
  static Region of(const Tensor& x) { return {{x.dtype(), x.sizes(), x.strides()}, x.offset()}; }

  /// The same memory as real numbers: a complex region gains a last dimension of 2.
  Region as_real() const;
  /// Whether two elements may share a place.
  bool may_overlap() const;
  /// Whether the regions differ only in the order and the grouping of their dimensions.
  bool rearranges(const Region& other) const;
  /// The slice of this region that `part` rearranges, if there is one.
  std::optional<Slice> slice_like(const Region& part) const;
  /// This region of a tensor that holds the storage's elements from `origin` on.
  Tensor within(const Tensor& memory, int64_t origin) const;

  friend bool operator==(const Region&, const Region&) = default;

  TensorType type;
  int64_t offset = 0;
};

/// The part of a region that starts at `start` along `dim`, and is whole along the other dimensions.
struct Slice {
  Region region;
  int64_t dim;
  int64_t start;
};

/// `x`, which has a value for each element of `from`, in the shape of a region that rearranges that one.
Tensor rearranged(const Tensor& x, const Region& from, const Region& to);

}  // namespace rush::autograd
