#pragma once

#include "kernels/convolution.h"
#include "kernels/product.h"

namespace rush::kernels {

/// Some output lines of one image under a depthwise convolution, or one of narrow groups.
struct DepthwiseBand {
  Range lines;
  const float* x;
  /// Input line `i` lies at line `i % held_lines` of `x`. Only an undilated window can do with less than the image.
  int64_t held_lines;
  const float* weights;  ///< As `[row of taps, member of a group, tap, channel]`.
  float* y;              ///< The first of `lines`.
  int64_t y_stride;      ///< From one pixel to the next.
  Epilogue epilogue;
  float* sums = nullptr;  ///< If not null, each channel's outputs are added to it.
};

/// Runs on the calling thread.
void convolve_band(const ConvolutionShape& shape, const DepthwiseBand& band);

}  // namespace rush::kernels
