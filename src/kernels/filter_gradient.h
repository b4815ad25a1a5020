#pragma once

#include <optional>

#include "kernels/convolution.h"
#include "kernels/winograd_gradient.h"

namespace rush::kernels {

/// The gradient of a convolution's weights: for each filter and tap, the sum over all pixels of the output's gradient
/// times the input under that tap.
class FilterGradient {
 public:
  /// Cuts the work up for the context's thread count.
  explicit FilterGradient(const ConvolutionShape& shape);

  bool is_depthwise() const { return shape_.groups == shape_.in_channels && shape_.groups == shape_.out_channels; }
  /// In floats.
  int64_t scratch_size() const;

  /// `x` and `g` are channels-last. `y` is `[out, row, column, in / groups]`, or if depthwise, `[row, column,
  /// channel]`.
  void run(const float* x, const float* g, float* y, float* scratch) const;

 private:
  /// The channels under a tap of an output pixel, or null in the padding.
  const float* tap_of(const float* x, int64_t pixel, int64_t tap) const;
  void run_depthwise(const float* x, const float* g, float* y) const;
  void gather(const float* x, int64_t pixel, int64_t first, int64_t last, float* row) const;

  ConvolutionShape shape_;
  std::optional<WinogradFilterGradient> winograd_;
  int64_t pixels_;
  int64_t steps_;    ///< Of pixels.
  int64_t depth_;    ///< The input channels of a group.
  int64_t columns_;  ///< The weights of a filter.
  int64_t blocks_;   ///< Of columns, for each group.
  int threads_;
};

}  // namespace rush::kernels
