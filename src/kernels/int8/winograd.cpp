// In 16 bits, bytes have room for Winograd's transforms, which save up to three quarters of the multiplications.

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "base/integers.h"
#include "base/watchdog.h"
#include "kernels/int8/methods.h"
#include "kernels/int8/winograd_tiles.h"

namespace rush::kernels {
namespace {

int centre_of(const IntegerShape& shape) { return std::max((shape.largest_input + 1) / 2, 1); }

/// The packed weights are the sum of each column, and then for each panel's columns one panel for each point.
class IntegerWinograd final : public IntegerConvolution {
 public:
  IntegerWinograd(const IntegerShape& shape, const Multiplier& multiplier, int size)
      : shape_(shape),
        multiplier_(multiplier),
        size_(size),
        points_((size + 2) * (size + 2)),
        down_(ceil_div(shape.height.output, size)),
        across_(ceil_div(shape.width.output, size)),
        padded_columns_(round_up(shape.out_channels, multiplier.width)),
        threads_(threads_for(4.0 * shape.pixels() * shape.in_channels * shape.out_channels)),
        division_(shape.batch * down_ * across_, kMostTiles, shape.out_channels, threads_) {}

  std::string packing_format() const override { return fmt::format("{} F({}, 3)", multiplier_.name, size_); }
  int64_t packed_size() const override { return panel_offset(padded_columns_, 0); }
  int64_t scratch_size() const override { return threads_ * worker_size(); }

  void pack(const int16_t* weights, std::byte* packed) const override {
    const int64_t channels = shape_.in_channels;
    std::fill_n(packed, packed_size(), std::byte{0});
    std::vector<int16_t> points(points_ * channels);
    for (int64_t column = 0; column < shape_.out_channels; ++column, weights += 9 * channels) {
      reinterpret_cast<int32_t*>(packed)[column] = std::accumulate(weights, weights + 9 * channels, 0);
      transform_weights(size_, weights, channels, points.data());
      const int64_t lane = column % multiplier_.width;
      std::byte* to = packed + panel_offset(column - lane, 0) + 4 * lane;
      for (size_t k = 0; k < points.size(); k += 2, to += 4 * multiplier_.width) std::memcpy(to, &points[k], 4);
    }
  }

  void run(const uint8_t* x, int32_t zero_point, const std::byte* packed, SumSink sink,
           std::byte* scratch) const override {
    share_out(threads_, division_.tasks(), [&](int64_t task, int worker) {
      const Division::Part part = division_[task];
      auto* inputs = reinterpret_cast<int16_t*>(scratch + worker * worker_size());
      auto* products = reinterpret_cast<int32_t*>(inputs + points_ * inputs_stride());
      int32_t* sums = products + points_ * products_stride();
      auto* padding = reinterpret_cast<uint8_t*>(sums + size_ * line_stride());
      std::fill_n(padding, shape_.in_channels, zero_point);
      for (int64_t i = 0; i < part.rows; ++i)
        read_tile(part.first_row + i, x, padding, inputs + i * shape_.in_channels);

      for (int64_t column = part.first_column; column < part.end_column; column += kChunkColumns) {
        const int64_t count = std::min(kChunkColumns, part.end_column - column);
        checkpoint(points_ * part.rows * count * shape_.in_channels);
        for (int64_t c = 0; c < count; c += multiplier_.width) {
          sum_panel(inputs, part.rows, packed + panel_offset(column + c, 0), products, sums + c);
        }
        hand_over(part,
                  {sums, kChunkColumns, reinterpret_cast<const int32_t*>(packed) + column,
                   zero_point - centre_of(shape_), 0, 0, column, count},
                  sink);
      }
    });
  }

 private:
  // Enough to pay for fetching the weights, while their transformed inputs stay in the second-level cache.
  static constexpr int64_t kMostTiles = 30;

  int64_t panel_size() const { return 2 * shape_.in_channels * multiplier_.width; }
  int64_t panel_offset(int64_t column, int64_t point) const {
    return 4 * padded_columns_ + (column / multiplier_.width * points_ + point) * panel_size();
  }
  // From one point to the next is an odd number of cache lines, so that the points of a tile don't share a set.
  int64_t inputs_stride() const { return round_up(division_.block_rows() * shape_.in_channels, 64) + 32; }
  int64_t products_stride() const { return round_up(division_.block_rows() * multiplier_.width, 32) + 16; }
  /// The sums of a block are `size_` lines, in which its tiles lie side by side.
  int64_t line_stride() const { return division_.block_rows() * size_ * kChunkColumns; }
  int64_t worker_size() const {
    return points_ * (2 * inputs_stride() + 4 * products_stride()) + 4 * size_ * line_stride() +
           round_up(shape_.in_channels, 64);
  }

  void read_tile(int64_t tile, const uint8_t* x, const uint8_t* padding, int16_t* inputs) const {
    const Window &height = shape_.height, &width = shape_.width;
    const int64_t sample = tile / (down_ * across_);
    const int64_t top = tile / across_ % down_ * size_ - height.padding;
    const int64_t left = tile % across_ * size_ - width.padding;
    const uint8_t* pixels[36];
    const uint8_t** next = pixels;
    for (int64_t row = top; row < top + size_ + 2; ++row) {
      for (int64_t column = left; column < left + size_ + 2; ++column) {
        const bool inside = row >= 0 && row < height.input && column >= 0 && column < width.input;
        *next++ = inside ? x + ((sample * height.input + row) * width.input + column) * shape_.in_channels : padding;
      }
    }
    transform_inputs(size_, centre_of(shape_), pixels, shape_.in_channels, inputs, inputs_stride());
  }

  void sum_panel(const int16_t* inputs, int64_t tiles, const std::byte* panels, int32_t* products,
                 int32_t* sums) const {
    for (int64_t point = 0; point < points_; ++point) {
      multiplier_.multiply({reinterpret_cast<const std::byte*>(inputs + point * inputs_stride()), tiles,
                            shape_.in_channels / 2, panels + point * panel_size(), products + point * products_stride(),
                            multiplier_.width});
    }
    for (int64_t i = 0; i < tiles; ++i) {
      transform_sums(size_, products + i * multiplier_.width, products_stride(), multiplier_.width,
                     sums + i * size_ * kChunkColumns, line_stride(), kChunkColumns);
    }
  }

  /// Gives the sink each stretch of an output line that the block covers.
  void hand_over(const Division::Part& part, const Sums& block, SumSink sink) const {
    const int64_t height = shape_.height.output, width = shape_.width.output;
    for (int64_t i = 0, count = 0; i < part.rows; i += count) {
      const int64_t tile = part.first_row + i;
      const int64_t top = tile / across_ % down_ * size_, left = tile % across_ * size_;
      count = std::min(part.rows - i, across_ - tile % across_);
      for (int64_t y = top; y < std::min(top + size_, height); ++y) {
        Sums stretch = block;
        stretch.values += (y - top) * line_stride() + i * size_ * kChunkColumns;
        stretch.first_row = (tile / (down_ * across_) * height + y) * width + left;
        stretch.rows = std::min(count * size_, width - left);
        sink(stretch);
      }
    }
  }

  IntegerShape shape_;
  const Multiplier& multiplier_;
  int size_;
  int64_t points_;
  int64_t down_;  // The tiles of one image.
  int64_t across_;
  int64_t padded_columns_;
  int threads_;
  Division division_;
};

}  // namespace

bool suits_winograd(const IntegerShape& shape, int tile) {
  const auto suits = [](const Window& w) { return w.taps == 3 && w.stride == 1 && w.dilation == 1; };
  return shape.byte_weights && shape.groups == 1 && suits(shape.height) && suits(shape.width) &&
         shape.in_channels % 16 == 0 && shape.in_channels <= most_winograd_channels(tile, centre_of(shape));
}

std::shared_ptr<const IntegerConvolution> integer_winograd(const IntegerShape& shape, const Multiplier& multiplier,
                                                           int tile) {
  return std::make_shared<IntegerWinograd>(shape, multiplier, tile);
}

}  // namespace rush::kernels
