// Depthwise convolution, with channels in the lanes. A tile is a few neighbouring pixels of one output line, so each
// input vector is loaded once for all the taps of a line that use it.
//
// Narrow groups take the same tiles. Each *member* of a group is spread over the group's lanes in turn, and has weights
// of its own, as if it were one more row of taps.

#include "kernels/depthwise.h"

#include <algorithm>

#include "base/cores.h"
#include "base/integers.h"
#include "base/parallel.h"
#include "base/watchdog.h"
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

constexpr int kMostMembers = std::min<int>(kLanes, 8);  // Wider groups fill a product's tiles.

#if HWY_TARGET == HWY_AVX3
HWY_INLINE Part lanes_for(int64_t channels) { return {std::min(channels, kLanes)}; }
#else
HWY_INLINE Whole lanes_for(int64_t /*channels*/) { return {}; }
#endif

/// What the tiles of one output line share.
struct Line {
  const float* x;        ///< The first input line under the window that lies inside the image,
  const float* weights;  ///< and its row of taps.
  int64_t rows;
  int64_t row_step;
  int64_t wrap_row;  ///< The rows from this one on lie `wrap_size` earlier.
  int64_t wrap_size;
  int64_t channels;
  int64_t members;   ///< The channels in a group: 1, 4 or 8.
  int64_t x_stride;  ///< From one pixel to the next, as is the next.
  int64_t y_stride;
  Window width;
  Finisher finisher;
  int64_t offset;  ///< Of the line in the output.
  bool prefetches;

  int64_t row_offset(int64_t row) const { return row * row_step - (row >= wrap_row ? wrap_size : 0); }
};

using Sums = Vector[kTilePixels][1];

/// The vector at `from`, with one member of each group in all of the group's lanes.
template <int Members, typename Lanes>
HWY_INLINE Vector load_member(const float* from, int member, Lanes lanes) {
  if constexpr (Members == 1) {
    return lanes.load(from);
  } else if constexpr (Members >= kLanes) {
    return splat(from[member]);
  } else if constexpr (Members == 8) {
    const auto places = hn::And(hn::Iota(Integers(), 0), hn::Set(Integers(), -Members)) + hn::Set(Integers(), member);
    return hn::TableLookupLanes(lanes.load(from), hn::IndicesFromVec(Floats(), places));
  } else {
    const auto bytes = hn::Set(Integers(), 0x03020100 + 0x04040404 * member);
    return hn::BitCast(Floats(), hn::TableLookupBytes(hn::BitCast(Integers(), lanes.load(from)), bytes));
  }
}

/// Any window, any place in the line, and any number of channels: one load for each product.
template <int Members, typename Lanes>
HWY_INLINE void convolve_any_tile(const Line& line, int64_t pixel, int64_t channel, Lanes lanes) {
  const Window width = line.width;
  const int64_t x_stride = line.x_stride;
  const int64_t step = std::min(width.stride, width.input) * x_stride;
  Sums sums;
  line.finisher.start(sums, channel, lanes);
  const float* weights = line.weights + channel;
  for (int64_t row = 0; row < line.rows * Members; ++row) {
    const float* x = line.x + line.row_offset(row / Members) + channel;
    const auto input = [&](const float* from) { return load_member<Members>(from, row % Members, lanes); };
    for (int64_t tap = 0; tap < width.taps; ++tap) {
      const Vector weight = lanes.load(weights + (row * width.taps + tap) * line.channels);
      int64_t column = pixel * width.stride - width.padding + tap * width.dilation;
      if (column >= 0 && column + (kTilePixels - 1) * width.stride < width.input) {
        const float* first = x + column * x_stride;
        RUSHLIGHT_UNROLL
        for (int i = 0; i < kTilePixels; ++i) sums[i][0] = hn::MulAdd(input(first + i * step), weight, sums[i][0]);
        continue;
      }
      RUSHLIGHT_UNROLL
      for (int i = 0; i < kTilePixels; ++i, column += width.stride) {
        if (static_cast<uint64_t>(column) < width.input) {
          sums[i][0] = hn::MulAdd(input(x + column * x_stride), weight, sums[i][0]);
        }
      }
    }
  }
  const int64_t offset = line.offset + pixel * line.y_stride + channel;
  line.finisher.store(sums, {offset, line.y_stride, channel, width.output - pixel}, lanes);
}

template <int Members>
HWY_NOINLINE void convolve_any_tiles(const Line& line, int64_t pixel, int64_t first_channel) {
  checkpoint(kTilePixels * line.rows * line.width.taps * line.channels);
  for_each_vector(line.channels - first_channel,
                  [&](int64_t i, auto lanes) { convolve_any_tile<Members>(line, pixel, first_channel + i, lanes); });
}

/// A full tile under an undilated window, of which only half a window at either end can lie outside the image.
template <int Taps, int Stride, int Members>
struct RegularTile {
  static constexpr int kColumns = (kTilePixels - 1) * Stride + Taps;
  static constexpr int kMargin = Taps / 2;

  RegularTile(const Window& width, int64_t pixel)
      : begin(width.padding - pixel * Stride), end(begin + width.input), pixel(pixel) {}

  bool fits(const Window& width) const {
    return pixel + kTilePixels <= width.output && begin <= kMargin && end >= kColumns - kMargin;
  }

  /// `x` points at column `kMargin`, the first that is sure to exist.
  template <typename Lanes>
  HWY_INLINE void add_row(const float* x, int member, const float* weights, int64_t channels, int64_t x_stride,
                          Lanes lanes, Sums& sums) const {
    Vector taps[Taps];
    RUSHLIGHT_UNROLL
    for (int tap = 0; tap < Taps; ++tap) taps[tap] = lanes.load(weights + tap * channels);
    RUSHLIGHT_UNROLL
    for (int column = 0; column < kColumns; ++column) {
      if ((column < kMargin && column < begin) || (column >= kColumns - kMargin && column >= end)) continue;
      const Vector input = load_member<Members>(x + (column - kMargin) * x_stride, member, lanes);
      RUSHLIGHT_UNROLL
      for (int i = 0; i < kTilePixels; ++i) {
        const int tap = column - i * Stride;
        if (tap >= 0 && tap < Taps) sums[i][0] = hn::MulAdd(input, taps[tap], sums[i][0]);
      }
    }
  }

  /// Computes the channels that it can cover, and returns their number.
  HWY_INLINE int64_t convolve(const Line& line) const {
    const int64_t channels = line.channels;
    const int64_t x_stride = line.x_stride;
    const int64_t rows = line.rows;
    const int64_t row_step = line.row_step;
    const int64_t offset = line.offset + pixel * line.y_stride;
    const float* x = line.x + (kMargin - begin) * x_stride;
    const float* weights = line.weights;
    // Without masks, the last vector moves back to be a whole one, and computes some channels a second time.
    const bool covers_all = kMasksAreFree || (channels > kLanes && !line.finisher.in_place());
    const int64_t covered = covers_all ? channels : channels / kLanes * kLanes;
    for (int64_t next = 0; next < covered; next += kLanes) {
      const int64_t channel = kMasksAreFree ? next : std::min(next, covered - kLanes);
      const auto lanes = lanes_for(covered - channel);
      if (line.prefetches) {
        // The tile reads across its pixels, which the hardware can't follow. Fetch what the next line's tile adds.
        for (int row = 0; row < Stride; ++row) {
          prefetch_span<kTilePixels * Stride * kLanes>(x, (rows + row) * row_step + channel * kTilePixels * Stride);
        }
        line.finisher.prefetch_tile<1, kTilePixels>(offset + kTilePixels * (channels + channel), 0);
      }

      Sums sums;
      line.finisher.start(sums, channel, lanes);
      for (int64_t row = 0; row < rows; ++row) {
        for (int member = 0; member < Members; ++member) {
          add_row(x + line.row_offset(row) + channel, member,
                  weights + (row * Members + member) * Taps * channels + channel, channels, x_stride, lanes, sums);
        }
      }
      line.finisher.store(sums, {offset + channel, line.y_stride, channel, kTilePixels}, lanes);
    }
    return covered;
  }

  int64_t begin;  ///< The image's columns, counted from the tile's first.
  int64_t end;
  int64_t pixel;
};

template <int Taps, int Stride, int Members = 1>
HWY_NOINLINE int64_t convolve_regular_tiles(const Line& line, int64_t pixel) {
  const RegularTile<Taps, Stride, Members> tile(line.width, pixel);
  return tile.fits(line.width) ? tile.convolve(line) : 0;
}

using TileKernel = int64_t (*)(const Line& line, int64_t pixel);

TileKernel choose_regular_kernel(const Window& width, int64_t members) {
  if (width.stride > (width.dilation == 1 ? 2 : 1)) return nullptr;
  if (members > 1) {
    if (width.taps != 3) return nullptr;
    if (members == 4) return width.stride == 1 ? convolve_regular_tiles<3, 1, 4> : convolve_regular_tiles<3, 2, 4>;
    return width.stride == 1 ? convolve_regular_tiles<3, 1, kMostMembers> : convolve_regular_tiles<3, 2, kMostMembers>;
  }
  if (width.stride == 1 && width.taps <= 2)
    return width.taps == 1 ? convolve_regular_tiles<1, 1> : convolve_regular_tiles<2, 1>;
  if (width.stride == 1 && width.taps == 4) return convolve_regular_tiles<4, 1>;
  if (width.taps == 3) return width.stride == 1 ? convolve_regular_tiles<3, 1> : convolve_regular_tiles<3, 2>;
  if (width.taps == 5) return width.stride == 1 ? convolve_regular_tiles<5, 1> : convolve_regular_tiles<5, 2>;
  if (width.taps == 7) return width.stride == 1 ? convolve_regular_tiles<7, 1> : convolve_regular_tiles<7, 2>;
  return nullptr;
}

void add_pixels(const float* y, int64_t pixels, int64_t stride, int64_t channels, float* sums) {
  for_each_vector(channels, [&](int64_t channel, auto lanes) {
    Vector even = zeros();
    Vector odd = pixels % 2 == 0 ? zeros() : lanes.load(y + (pixels - 1) * stride + channel);
    for (int64_t pixel = 1; pixel < pixels; pixel += 2) {
      even = even + lanes.load(y + (pixel - 1) * stride + channel);
      odd = odd + lanes.load(y + pixel * stride + channel);
    }
    lanes.store(lanes.load(sums + channel) + (even + odd), sums + channel);
  });
}

void convolve_line(const Line& line, TileKernel regular) {
  const int64_t pixels = line.width.output;
  auto any = line.members == 1 ? convolve_any_tiles<1> : convolve_any_tiles<kMostMembers>;
  if (line.members == 4) any = convolve_any_tiles<4>;
  // The last tile moves back to be a full one, and computes some pixels a second time.
  const int64_t last = pixels >= kTilePixels && !line.finisher.in_place() ? pixels - kTilePixels : pixels;
  for (int64_t next = 0; next < pixels; next += kTilePixels) {
    const int64_t pixel = std::min(next, last);
    const int64_t done = regular != nullptr ? regular(line, pixel) : 0;
    if (done < line.channels) any(line, pixel, done);
    line.finisher.activate(line.offset + pixel * line.y_stride, std::min<int64_t>(kTilePixels, pixels - pixel),
                           line.channels, line.y_stride);
  }
}

/// Under a dilated window with no stride, every so many pixels form a line of their own under an undilated one.
void convolve_dilated_line(const Line& whole, TileKernel regular) {
  const Window& width = whole.width;
  Line line = whole;
  line.x_stride *= width.dilation;
  line.y_stride *= width.dilation;
  line.prefetches = false;
  for (int64_t pixel = 0; pixel < width.dilation; ++pixel) {
    const int64_t padding = -floor_div(pixel - width.padding, width.dilation);
    const int64_t first = pixel - width.padding + padding * width.dilation;
    line.x = whole.x + first * whole.x_stride;
    line.width = {ceil_div(width.input - first, width.dilation), ceil_div(width.output - pixel, width.dilation),
                  width.taps, 1, padding};
    line.offset = whole.offset + pixel * whole.y_stride;
    convolve_line(line, regular);
  }
}

}  // namespace

void convolve_band(const ConvolutionShape& shape, const DepthwiseBand& band) {
  const Window& height = shape.height;
  const int64_t channels = shape.in_channels;
  const int64_t members = channels / shape.groups;
  const int64_t line_size = shape.width.input * (channels + shape.x_gap);
  const bool is_dilated = shape.width.dilation > 1;
  const bool has_full_tiles = std::min(shape.width.input, shape.width.output) / shape.width.dilation >= kTilePixels;
  const TileKernel regular = !is_dilated || has_full_tiles ? choose_regular_kernel(shape.width, members) : nullptr;
  // An image that is likely to be in the core's cache still isn't prefetched, which would only cost time.
  const bool prefetches =
      band.held_lines * line_size * sizeof(float) > core_cache_size() && shape.x_gap + shape.y_gap == 0;
  Finisher finisher(band.epilogue, band.y);
  finisher.start_with_bias();
  for (int64_t index = band.lines.begin; index < band.lines.end; ++index) {
    const int64_t top = index * height.stride - height.padding;
    const int64_t first_tap = ceil_div(std::max<int64_t>(-top, 0), height.dilation);
    const int64_t end_tap = std::min(ceil_div(std::max<int64_t>(height.input - top, 0), height.dilation), height.taps);
    const int64_t rows = end_tap - first_tap;
    const int64_t first_line = rows > 0 ? (top + first_tap * height.dilation) % band.held_lines : 0;
    const Line line{band.x + first_line * line_size,
                    band.weights + (rows > 0 ? first_tap * members * shape.width.taps * channels : 0),
                    rows,
                    height.dilation * line_size,
                    band.held_lines - first_line,
                    band.held_lines * line_size,
                    channels,
                    members,
                    channels + shape.x_gap,
                    band.y_stride,
                    shape.width,
                    finisher,
                    (index - band.lines.begin) * shape.width.output * band.y_stride,
                    prefetches};
    checkpoint(shape.width.output * channels * rows);
    is_dilated&& regular != nullptr ? convolve_dilated_line(line, regular) : convolve_line(line, regular);
    if (band.sums != nullptr) add_pixels(band.y + line.offset, shape.width.output, band.y_stride, channels, band.sums);
  }
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(convolve_band);

void convolve_band(const ConvolutionShape& shape, const DepthwiseBand& band) {
  HWY_DYNAMIC_DISPATCH(convolve_band)(shape, band);
}

namespace {

class DepthwiseConvolution final : public Convolution {
 public:
  explicit DepthwiseConvolution(const ConvolutionShape& shape) : shape_(shape), taps_(shape.filter_size()) {}

  std::string packing_format() const override { return "depthwise"; }
  int64_t packed_size() const override { return taps_ * shape_.out_channels; }
  int64_t scratch_size() const override { return 0; }

  void pack(const float* weights, float* packed) const override {
    const int64_t channels = shape_.out_channels;
    const int64_t members = channels / shape_.groups;
    const int64_t width = shape_.width.taps;
    if (members == 1) return transpose(weights, taps_, packed, channels, channels, taps_);
    for (int64_t i = 0; i < members * shape_.height.taps; ++i) {
      const float* row = weights + (i % members * shape_.height.taps + i / members) * width;
      transpose(row, taps_, packed + i * width * channels, channels, channels, width);
    }
  }

  void run(const float* x, const float* packed, float* y, const Epilogue& epilogue, float*) const override {
    const int64_t cost = shape_.width.output * shape_.out_channels * ceil_div(taps_, 4);
    const int64_t height = shape_.height.output;
    if (shape_.batch * height < 2 * thread_count()) return run_in_pieces(x, packed, y, epilogue);
    parallel_for(shape_.batch * height, cost, [&](int64_t begin, int64_t end) {
      for (int64_t image = begin / height; image * height < end; ++image) {
        const Range lines{std::max<int64_t>(begin - image * height, 0), std::min(end - image * height, height)};
        const int64_t offset = (image * height + lines.begin) * shape_.width.output * shape_.y_pixel();
        convolve_band(shape_, {lines, x + image * shape_.input_pixels() * shape_.x_pixel(), shape_.height.input, packed,
                               y + offset, shape_.y_pixel(), epilogue.from(0, offset)});
      }
    });
  }

 private:
  /// With too few lines to go round, as in one signal, threads share each line.
  void run_in_pieces(const float* x, const float* packed, float* y, const Epilogue& epilogue) const {
    const int64_t channels = shape_.out_channels;
    const int64_t height = shape_.height.output;
    for (int64_t line = 0; line < shape_.batch * height; ++line) {
      const float* image = x + line / height * shape_.input_pixels() * shape_.x_pixel();
      parallel_for(shape_.width.output, channels * ceil_div(taps_, 4), [&](int64_t begin, int64_t end) {
        ConvolutionShape piece = shape_;
        piece.width.output = end - begin;
        piece.width.padding -= begin * piece.width.stride;
        const int64_t offset = (line * shape_.width.output + begin) * shape_.y_pixel();
        convolve_band(piece, {{line % height, line % height + 1},
                              image,
                              shape_.height.input,
                              packed,
                              y + offset,
                              shape_.y_pixel(),
                              epilogue.from(0, offset)});
      });
    }
  }

  ConvolutionShape shape_;
  int64_t taps_;
};

}  // namespace

bool suits_depthwise(const ConvolutionShape& shape) {
  const int64_t members = shape.in_channels / shape.groups;
  const int64_t lanes = panel_layout().lanes;
  if (shape.in_channels != shape.out_channels) return false;
  const bool fills_lanes = shape.groups > 1 && members <= lanes && (members == 4 || members == 8);
  return members == 1 || (fills_lanes && shape.width.output >= HWY_NAMESPACE::kTilePixels);
}

std::shared_ptr<const Convolution> depthwise_convolution(const ConvolutionShape& shape) {
  return std::make_shared<DepthwiseConvolution>(shape);
}

}  // namespace rush::kernels
#endif
