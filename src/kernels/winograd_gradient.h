#pragma once

#include <optional>

#include "kernels/winograd_transforms.h"

namespace rush::kernels {

/// The gradient of a 3x3 convolution's filters by Winograd's method, in a quarter of the multiplications. The inputs
/// and the outputs' gradients both go to the 36 points, a product at each point sums over the tiles, and the sums come
/// back.
class WinogradFilterGradient {
 public:
  /// Nothing unless the method suits the shape, and beats the direct one. It is for the context's thread count.
  static std::optional<WinogradFilterGradient> for_shape(const ConvolutionShape& shape);

  /// In floats.
  int64_t scratch_size() const;
  /// As for `FilterGradient`.
  void run(const float* x, const float* g, float* y, float* scratch) const;

 private:
  explicit WinogradFilterGradient(const Tiling& tiling);

  Tiling tiling_;
  int64_t slices_;  ///< Of filters, whose sums are kept at once.
  int64_t steps_;   ///< Of tiles, which are transformed at once.
  int64_t workspace_size_;
  int threads_;
  // These have only their strides.
  PointMatrices inputs_;
  PointMatrices gradients_;
  PointMatrices sums_;
};

}  // namespace rush::kernels
