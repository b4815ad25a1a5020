#pragma once

#include <vector>

#include "base/check.h"
#include "rushlight/core/tensor.h"

namespace rush::ops {

/// It takes its arguments by value, so that a loop over indices can keep them in registers.
[[noreturn, gnu::cold]] void refuse_index(int64_t index, int64_t size);

/// Checks an index that a kernel has read from a tensor.
inline int64_t checked_index(int64_t index, int64_t size) {
  if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(size)) refuse_index(index, size);
  return index;
}

/// Throws unless `index` is int64 or int32.
void require_index_dtype(const Tensor& index);

/// Throws if several elements of a tensor that is about to be written share one place.
void require_distinct_elements(const Tensor& target);

/// Whether an index stands for the positions where it is set.
bool is_mask(const Tensor& index);

/// Checked row-major positions in an array of `sizes`, from one index for each dimension. The indices broadcast, and
/// negative ones count from the end. With `strides`, they are positions in an array that is laid out so.
Tensor ravel_index(const std::vector<Tensor>& indices, const Dims& sizes, const Dims& strides = {});

/// `x[indices]` as one index into one dimension. An undefined index takes its whole dimension.
struct FlatIndex {
  /// How the indexed dimensions become one.
  enum class Merge : uint8_t {
    Reshape,  ///< `flat` has the elements of `x` once each, and may be a copy.
    Span,     ///< `flat` is a view, whose merged dimension runs through the gaps between those elements too.
  };

  FlatIndex(const Tensor& x, const std::vector<Tensor>& indices, Merge merge = Merge::Reshape);

  /// A tensor like a reshaped `flat`, in the shape of `x`.
  Tensor unflatten(const Tensor& like_flat) const;

  Tensor flat;      ///< `x` with the indexed dimensions merged: in their place if they are adjacent, else at the front.
  int64_t dim = 0;  ///< The merged dimension.
  Tensor positions;   ///< Along it, as a vector.
  Dims result_sizes;  ///< Of `x[indices]`.

 private:
  void set_positions(const Tensor& raveled);

  Dims sizes_;
  Dims order_;  // The permutation that makes the indexed dimensions adjacent. Empty if only one is indexed.
  Dims permuted_sizes_;
};

}  // namespace rush::ops
