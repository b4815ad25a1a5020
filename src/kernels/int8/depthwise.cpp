// Channels lie in the lanes. Each line of the input is rewritten once as words that pair an input with the one a tap
// to its right, so that one multiplication of 16-bit pairs serves two taps.

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/check.h"
#include "base/integers.h"
#include "base/watchdog.h"
#include "kernels/int8/methods.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int8/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/int8/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

/// In each lane, the product of the low halves plus that of the high halves.
HWY_INLINE Words dot_pairs(Words a, Words b) {
#if HWY_TARGET == HWY_SCALAR
  return splat_word(static_cast<int16_t>(a.raw) * static_cast<int16_t>(b.raw) + (a.raw >> 16) * (b.raw >> 16));
#else
  const hn::Repartition<int16_t, Integers> halves;
  Words second = splat_word(0);
  const Words first =
      hn::ReorderWidenMulAccumulate(Integers(), hn::BitCast(halves, a), hn::BitCast(halves, b), splat_word(0), second);
  return hn::RearrangeToOddPlusEven(first, second);
#endif
}

constexpr int kTilePixels = 7;
constexpr int64_t kChunkPixels = 4 * kTilePixels;

/// The packed weights are the sum for each channel, and then a word for each pair of taps and each channel.
class IntegerDepthwise final : public IntegerConvolution {
 public:
  explicit IntegerDepthwise(const IntegerShape& shape)
      : shape_(shape),
        stride_(round_up(shape.in_channels, 16)),
        pairs_(ceil_div(shape.width.taps, 2)),
        step_(std::gcd(shape.width.stride, 2 * shape.width.dilation)),
        positions_(((shape.width.output - 1) * shape.width.stride + 2 * (pairs_ - 1) * shape.width.dilation) / step_ +
                   1),
        ring_lines_((shape.height.taps - 1) * shape.height.dilation + 1),
        threads_(threads_for(4.0 * shape.pixels() * shape.taps() * shape.in_channels)) {}

  std::string packing_format() const override { return "integer depthwise"; }
  int64_t packed_size() const override { return 4 * (1 + shape_.height.taps * pairs_) * stride_; }
  int64_t scratch_size() const override { return checked_mul(threads_, worker_size()); }

  void pack(const int16_t* weights, std::byte* packed) const override {
    auto* words = reinterpret_cast<uint32_t*>(packed);
    std::fill_n(words, packed_size() / 4, 0);
    for (int64_t channel = 0; channel < shape_.in_channels; ++channel) {
      for (int64_t tap = 0; tap < shape_.taps(); ++tap, ++weights) {
        const int64_t ky = tap / shape_.width.taps, kx = tap % shape_.width.taps;
        words[channel] += *weights;
        words[(1 + ky * pairs_ + kx / 2) * stride_ + channel] |= uint32_t{static_cast<uint16_t>(*weights)}
                                                                 << kx % 2 * 16;
      }
    }
  }

  void run(const uint8_t* x, int32_t zero_point, const std::byte* packed, SumSink sink,
           std::byte* scratch) const override {
    const int64_t lines = shape_.batch * shape_.height.output;
    const int64_t bands = std::min<int64_t>(lines, threads_);
    share_out(threads_, bands, [&](int64_t band, int worker) {
      run_band(lines * band / bands, lines * (band + 1) / bands, x, zero_point,
               reinterpret_cast<const int32_t*>(packed), sink, scratch + worker * worker_size());
    });
  }

 private:
  int64_t taps_size() const { return round_up(shape_.height.taps * pairs_ * sizeof(void*), 64); }
  int64_t worker_size() const {
    return checked_add(taps_size(),
                       checked_mul(checked_add(kChunkPixels + 1, checked_mul(ring_lines_, positions_)), 4 * stride_));
  }

  /// Computes some lines of the output, which are counted across the batch.
  void run_band(int64_t begin, int64_t end, const uint8_t* x, int32_t zero_point, const int32_t* packed, SumSink sink,
                std::byte* memory) const {
    const Window &height = shape_.height, &width = shape_.width;
    auto** taps = reinterpret_cast<const int32_t**>(memory);
    auto* padding = reinterpret_cast<uint8_t*>(memory + taps_size());
    int32_t* sums = reinterpret_cast<int32_t*>(padding) + stride_;
    int32_t* ring = sums + kChunkPixels * stride_;
    const auto slot = [&](int64_t padded_y) { return ring + padded_y % ring_lines_ * positions_ * stride_; };
    std::fill_n(padding, stride_, zero_point);

    for (int64_t line = begin, ready = 0; line < end; ++line) {
      const int64_t top = line % height.output * height.stride;
      if (top == 0) ready = 0;
      for (ready = std::max(ready, top); ready < top + ring_lines_; ++ready) {
        const int64_t y = ready - height.padding;
        const int64_t at = (line / height.output * height.input + y) * width.input * shape_.in_channels;
        pair_up(y >= 0 && y < height.input ? x + at : nullptr, padding, slot(ready));
      }
      for (int64_t ky = 0; ky < height.taps; ++ky) {
        const int32_t* words = slot(top + ky * height.dilation);
        for (int64_t j = 0; j < pairs_; ++j) taps[ky * pairs_ + j] = words + j * (2 * width.dilation / step_) * stride_;
      }
      for (int64_t first = 0; first < width.output; first += kChunkPixels) {
        const int64_t count = std::min(kChunkPixels, width.output - first);
        checkpoint(count * shape_.taps() * shape_.in_channels);
        int64_t i = 0;
        for (; i + kTilePixels <= count; i += kTilePixels)
          sum_tile<kTilePixels>(taps, first + i, packed, sums + i * stride_);
        for (; i < count; ++i) sum_tile<1>(taps, first + i, packed, sums + i * stride_);
        sink({sums, stride_, packed, zero_point, line * width.output + first, count, 0, shape_.in_channels});
      }
    }
  }

  /// A null `line` is all padding.
  void pair_up(const uint8_t* line, const uint8_t* padding, int32_t* to) const {
    const Window width = shape_.width;
    const int64_t channels = shape_.in_channels;
    const auto pixel = [&](int64_t at) {
      return line != nullptr && at >= 0 && at < width.input ? line + at * channels : padding;
    };
    for (int64_t position = 0; position < positions_; ++position, to += stride_) {
      const uint8_t* left = pixel(position * step_ - width.padding);
      const uint8_t* right = pixel(position * step_ - width.padding + width.dilation);
      for_each_vector(channels, [=](int64_t c, auto lanes) {
        store_words(hn::Or(load_bytes(lanes, left + c), hn::ShiftLeft<16>(load_bytes(lanes, right + c))), to + c);
      });
    }
  }

  template <int Pixels>
  HWY_NOINLINE void sum_tile(const int32_t* const* taps, int64_t first, const int32_t* packed, int32_t* sums) const {
    const int64_t stride = stride_, channels = shape_.in_channels, count = shape_.height.taps * pairs_;
    const int64_t pixel_step = shape_.width.stride / step_ * stride;
    for (int64_t c = 0; c < channels; c += kLanes) {
      Words totals[Pixels];
      RUSHLIGHT_UNROLL
      for (Words& total : totals) total = splat_word(0);
      for (int64_t tap = 0; tap < count; ++tap) {
        const Words weights = load_words(packed + (1 + tap) * stride + c);
        const int32_t* from = taps[tap] + first * pixel_step + c;
        RUSHLIGHT_UNROLL
        for (int i = 0; i < Pixels; ++i) totals[i] = totals[i] + dot_pairs(load_words(from + i * pixel_step), weights);
      }
      RUSHLIGHT_UNROLL
      for (int i = 0; i < Pixels; ++i) store_words(totals[i], sums + i * stride + c);
    }
  }

  IntegerShape shape_;
  int64_t stride_;      // The words of one pixel.
  int64_t pairs_;       // In one row of taps.
  int64_t step_;        // The pixels from one position at which a pair starts to the next,
  int64_t positions_;   // and the number of those in a line.
  int64_t ring_lines_;  // As many lines are kept as one line of the output spans.
  int threads_;
};

}  // namespace

void make_depthwise(const IntegerShape& shape, std::shared_ptr<const IntegerConvolution>& made) {
  made = std::make_shared<IntegerDepthwise>(shape);
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(make_depthwise);

std::shared_ptr<const IntegerConvolution> integer_depthwise(const IntegerShape& shape) {
  std::shared_ptr<const IntegerConvolution> made;
  HWY_DYNAMIC_DISPATCH(make_depthwise)(shape, made);
  return made;
}

}  // namespace rush::kernels
#endif
