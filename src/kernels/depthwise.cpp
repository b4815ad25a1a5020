// Depthwise convolution, with channels in the lanes. A tile is a few neighbouring pixels of one output line, so each
// input vector is loaded once for all the taps of a line that use it.

#include <algorithm>

#include "base/integers.h"
#include "base/parallel.h"
#include "kernels/convolution_methods.h"
#include "kernels/targets.h"
#include "kernels/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

// 7 sums, up to 7 weights and 1 input fill 15 of 16 registers.
constexpr int kTilePixels = 7;

/// What the tiles of one output line share.
struct Line {
  const float* x;        ///< The first input line under the window that lies inside the image,
  const float* weights;  ///< and its row of taps.
  int64_t rows;
  int64_t row_step;
  int64_t channels;
  Window width;
  Epilogue epilogue;
  float* y;
  int64_t offset;  ///< Of the line in `y`.
};

/// Adds `Taps` undilated taps of one row, the first of which reads `column` for the first pixel. A `Stride` of zero
/// stands for any stride, and takes one tap at a time.
template <int Taps, int Stride, bool Inside, typename Lanes>
HWY_INLINE void add_taps(const Line& line, const float* x, const float* weights, int64_t column, Lanes lanes,
                         Vector (&sums)[kTilePixels]) {
  constexpr int kSpacing = Stride != 0 ? Stride : 1;
  const int64_t step = Stride != 0 ? 1 : line.width.stride;
  Vector taps[Taps];
  RUSHLIGHT_UNROLL
  for (int tap = 0; tap < Taps; ++tap) taps[tap] = lanes.load(weights + tap * line.channels);
  RUSHLIGHT_UNROLL
  for (int i = 0; i < (kTilePixels - 1) * kSpacing + Taps; ++i, column += step) {
    if (!Inside && static_cast<uint64_t>(column) >= line.width.input) continue;
    const Vector input = lanes.load(x + column * line.channels);
    RUSHLIGHT_UNROLL
    for (int pixel = 0; pixel < kTilePixels; ++pixel) {
      const int tap = i - pixel * kSpacing;
      if (tap >= 0 && tap < Taps) sums[pixel] = hn::MulAdd(input, taps[tap], sums[pixel]);
    }
  }
}

template <int Taps, int Stride, bool Inside, typename Lanes>
HWY_INLINE void convolve_tile(const Line& line, int64_t pixel, int64_t channel, Lanes lanes) {
  const Window& width = line.width;
  const int64_t taps = Stride != 0 ? Taps : width.taps;
  Vector sums[kTilePixels];
  RUSHLIGHT_UNROLL
  for (Vector& sum : sums) sum = zeros();
  for (int64_t row = 0; row < line.rows; ++row) {
    for (int64_t tap = 0; tap < taps; tap += Taps) {
      add_taps<Taps, Stride, Inside>(line, line.x + row * line.row_step + channel,
                                     line.weights + (row * taps + tap) * line.channels + channel,
                                     pixel * width.stride - width.padding + tap * width.dilation, lanes, sums);
    }
  }
  const int64_t offset = line.offset + pixel * line.channels + channel;
  finish(line.epilogue, sums, {line.y, offset, line.channels, channel, width.output - pixel}, lanes);
}

HWY_NOINLINE void convolve_last_channels(const Line& line, int64_t pixel, int64_t channel) {
  convolve_tile<1, 0, false>(line, pixel, channel, Part{line.channels - channel});
}

template <int Taps, int Stride>
void convolve_line(const Line& line) {
  const Window& width = line.width;
  const int64_t whole = line.channels / kLanes * kLanes;
  for (int64_t pixel = 0; pixel < width.output; pixel += kTilePixels) {
    const int64_t first = pixel * width.stride - width.padding;
    const int64_t last = first + (kTilePixels - 1) * width.stride + (width.taps - 1) * width.dilation;
    if (first >= 0 && last < width.input) {
      for (int64_t c = 0; c < whole; c += kLanes) convolve_tile<Taps, Stride, true>(line, pixel, c, Whole());
    } else {
      for (int64_t c = 0; c < whole; c += kLanes) convolve_tile<Taps, Stride, false>(line, pixel, c, Whole());
    }
    if (whole < line.channels) convolve_last_channels(line, pixel, whole);
    activate(line.epilogue.activation, line.y + line.offset + pixel * line.channels,
             std::min<int64_t>(kTilePixels, width.output - pixel), line.channels, line.channels);
  }
}

auto choose_line_kernel(const Window& width) {
  if (width.dilation == 1 && width.stride <= 2) {
    if (width.taps == 3) return width.stride == 1 ? convolve_line<3, 1> : convolve_line<3, 2>;
    if (width.taps == 5) return width.stride == 1 ? convolve_line<5, 1> : convolve_line<5, 2>;
    if (width.taps == 7) return width.stride == 1 ? convolve_line<7, 1> : convolve_line<7, 2>;
  }
  return convolve_line<1, 0>;
}

}  // namespace

/// Computes the output lines from `begin` to `end`, which are counted across the batch.
void convolve_depthwise(const ConvolutionShape& shape, int64_t begin, int64_t end, const float* x, const float* weights,
                        float* y, const Epilogue& epilogue) {
  const Window& height = shape.height;
  const int64_t channels = shape.groups;
  const int64_t line_size = shape.width.input * channels;
  const auto kernel = choose_line_kernel(shape.width);
  for (int64_t index = begin; index < end; ++index) {
    const int64_t top = index % height.output * height.stride - height.padding;
    const int64_t first_tap = ceil_div(std::max<int64_t>(-top, 0), height.dilation);
    const int64_t end_tap = std::min(ceil_div(std::max<int64_t>(height.input - top, 0), height.dilation), height.taps);
    Line line{x,
              weights,
              end_tap - first_tap,
              height.dilation * line_size,
              channels,
              shape.width,
              epilogue,
              y,
              index * shape.width.output * channels};
    if (line.rows > 0) {
      line.x += (index / height.output * height.input + top + first_tap * height.dilation) * line_size;
      line.weights += first_tap * shape.width.taps * channels;
    }
    kernel(line);
  }
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(convolve_depthwise);

namespace {

class DepthwiseConvolution final : public Convolution {
 public:
  explicit DepthwiseConvolution(const ConvolutionShape& shape)
      : shape_(shape), taps_(shape.height.taps * shape.width.taps) {}

  std::string recipe() const override { return "depthwise"; }
  int64_t packed_size() const override { return taps_ * shape_.groups; }
  int64_t scratch_size() const override { return 0; }

  void pack(const float* weights, float* packed) const override {
    transpose(weights, taps_, packed, shape_.groups, shape_.groups, taps_);
  }

  void run(const float* x, const float* packed, float* y, const Epilogue& epilogue, float*) const override {
    const int64_t cost = shape_.width.output * shape_.groups * ceil_div(taps_, 4);
    parallel_for(shape_.batch * shape_.height.output, cost, [&](int64_t begin, int64_t end) {
      HWY_DYNAMIC_DISPATCH(convolve_depthwise)(shape_, begin, end, x, packed, y, epilogue);
    });
  }

 private:
  ConvolutionShape shape_;
  int64_t taps_;
};

}  // namespace

std::shared_ptr<const Convolution> depthwise_convolution(const ConvolutionShape& shape) {
  return std::make_shared<DepthwiseConvolution>(shape);
}

}  // namespace rush::kernels
#endif
