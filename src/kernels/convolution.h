#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "kernels/epilogue.h"
#include "kernels/window.h"

namespace rush::kernels {

struct ConvolutionShape {
  int64_t batch;
  int64_t in_channels;
  int64_t out_channels;
  int64_t groups;
  Window height;
  Window width;
  bool allow_winograd = true;  ///< Winograd saves multiplications, but rounds more and spreads a NaN over a tile.
  bool offers_planes = false;  ///< The input is at hand with one plane for each channel.
  Window depth;                ///< The outermost axis of a volume.
  int64_t x_gap = 0;  ///< Floats that lie between one pixel of the input and the next, as in a slice of the channels.
  int64_t y_gap = 0;  ///< Likewise, for the output and the residual.

  int64_t x_pixel() const { return in_channels + x_gap; }
  int64_t y_pixel() const { return out_channels + y_gap; }
  bool is_volume() const { return depth.input * depth.output * depth.taps > 1 || depth.padding != 0; }
  int64_t input_pixels() const { return depth.input * height.input * width.input; }
  int64_t output_pixels() const { return depth.output * height.output * width.output; }
  int64_t filter_size() const { return in_channels / groups * depth.taps * height.taps * width.taps; }
};

/// A float32 convolution over channels-last images or volumes, by the method that suits its shape. No size is
/// zero.
class Convolution {
 public:
  /// Chooses the method, for the context's thread count.
  static std::shared_ptr<const Convolution> choose(const ConvolutionShape& shape);

  /// Whether that method allows gaps between pixels.
  static bool takes_gaps(const ConvolutionShape& shape);

  virtual ~Convolution() = default;

  /// Whether it takes those planes as its input. A method that copies its input anyway can turn them as it goes.
  virtual bool reads_planes() const { return false; }
  /// Names the packed layout: equal weights with equal groups and packing formats pack to equal bytes.
  virtual std::string packing_format() const = 0;
  /// The number of floats that `pack` writes, and that `run` needs as working memory. Both are aligned to 64 bytes.
  virtual int64_t packed_size() const = 0;
  virtual int64_t scratch_size() const = 0;

  /// Rearranges dense `[out_channels, in_channels / groups, depth, height, width]` weights.
  virtual void pack(const float* weights, float* packed) const = 0;
  /// Runs on the context's threads.
  virtual void run(const float* x, const float* packed, float* y, const Epilogue& epilogue, float* scratch) const = 0;
};

}  // namespace rush::kernels
