#pragma once

#include <optional>
#include <vector>

#include "kernels/pooling.h"
#include "rushlight/core/tensor.h"

namespace rush::ops {

/// What each output of a pool reads along one dimension.
struct PoolAxis {
  /// The axis crosses the operator table as a flat list of ints: the dilation, then the three numbers of each span.
  Dims flatten() const;
  /// Throws unless each span lies inside an input of this size.
  static PoolAxis unflatten(const Dims& flat, int64_t size);

  /// An axis that leaves `size` positions as they are.
  static PoolAxis identity(int64_t size);

  /// Whether each of `size` outputs reads only its own position, with the same divisor.
  bool keeps_positions(int64_t size) const;

  int64_t dilation = 1;
  std::vector<kernels::PoolSpan> spans;
};

/// Windows of one size that slide along the last `rank` dimensions. No stride means the kernel size.
std::vector<PoolAxis> sliding_axes(const Tensor& x, int64_t rank, const Dims& kernel, const Dims& stride,
                                   const Dims& padding, const Dims& dilation, bool ceil_mode, bool count_padding);

/// The same for an average. A `divisor` stands in for the number of values in a window.
std::vector<PoolAxis> averaging_axes(const Tensor& x, int64_t rank, const Dims& kernel, const Dims& stride,
                                     const Dims& padding, bool ceil_mode, bool count_padding,
                                     std::optional<int64_t> divisor);

/// As many windows as `output_size` says, which together cover the last `rank` dimensions.
std::vector<PoolAxis> adaptive_axes(const Tensor& x, int64_t rank, const Dims& output_size);

}  // namespace rush::ops
