#pragma once

#include <cstdint>
#include <vector>

#include "kernels/window.h"

namespace rush::kernels {

/// A transposed convolution in float32 with one channel in and out for each group. No size is zero.
struct DepthwiseTransposed {
  /// The outputs that leave the same remainder by the stride, a phase, read the same taps: output
  /// `position * stride + phase` takes each of them times the input at `position + shift`.
  struct Tap {
    int64_t index;
    int64_t shift;
  };

  struct Axis {
    /// Tap `t` of input `i` adds to output `i * stride - padding + t * dilation`.
    explicit Axis(const Window& window);

    int64_t input;
    int64_t output;
    int64_t taps;
    int64_t stride;
    int64_t positions;                     ///< In the longest phase.
    std::vector<std::vector<Tap>> phases;  ///< The shifts of each descend.
    int64_t least_shift = INT64_MAX;
    int64_t spread = 0;  ///< From the least shift to the greatest.
  };

  /// `offers_planes` says that the input is at hand with one plane for each channel.
  DepthwiseTransposed(int64_t images, int64_t channel_count, const Window& height, const Window& width,
                      bool offers_planes);

  /// The floats of working memory that `run` needs on the context's threads.
  int64_t scratch_size() const;

  /// Runs on the context's threads. If `is_planar`, the images and the weights are dense with their channels outermost,
  /// and otherwise with their channels innermost. `bias` may be null.
  void run(const float* x, const float* weights, const float* bias, float* y, float* scratch) const;

  int64_t batch;
  int64_t channels;
  Axis rows;
  Axis columns;
  bool is_planar;
  // A plane is computed a band of positions at a time, from a copy of its inputs in a frame of zeros.
  int64_t band = 0;
  int64_t frame_width = 0;
  int64_t frame_size = 0;
  int64_t phase_size = 0;  ///< The room for one phase of a band, whose lines are as long as the frame's.
};

}  // namespace rush::kernels
