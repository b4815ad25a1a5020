// Depthwise convolution for AVX-512 with VNNI. Channels lie in the lanes, and each lane's word holds the last four
// inputs of a line, so that one multiplication serves four taps.

#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "base/integers.h"
#include "base/watchdog.h"
#include "kernels/int8/instructions.h"
#include "kernels/int8/methods.h"

namespace rush::kernels {

#if defined(__x86_64__)
namespace {

constexpr int64_t kLanes = 16;
constexpr int kTilePixels = 7;
constexpr int64_t kChunkPixels = 4 * kTilePixels;
constexpr int64_t kMostTaps = 8;

/// Whole tiles along a line of the output.
struct Stretch {
  const uint8_t* const* lines;  ///< One for each row of taps. They are padded.
  int64_t rows;
  int64_t first_column;
  int64_t pixels;
  int64_t channels;
  int64_t stride;  ///< The channels in whole vectors, for the weights and the sums.
  const int32_t* weights;
  int32_t* sums;
};

/// The last tap is in the lowest byte of a row's first word of weights.
template <int Taps, int Stride>
[[gnu::target("avx512bw,avx512vnni")]] void sum_stretch(const Stretch& given) {
  constexpr int kWords = (Taps + 3) / 4;
  const Stretch s = given;
  const __m512i own_byte = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  for (int64_t pixel = 0; pixel < s.pixels; pixel += kTilePixels) {
    for (int64_t c = 0; c < s.channels; c += kLanes) {
      __m512i sums[kTilePixels];
      RUSHLIGHT_EACH(__m512i & sum : sums) sum = __m512i{};
      for (int64_t row = 0; row < s.rows; ++row) {
        __m512i weights[kWords];
        RUSHLIGHT_EACH(int w = 0; w < kWords; ++w)
        weights[w] = _mm512_load_si512(s.weights + (row * kWords + w) * s.stride + c);
        const uint8_t* from = s.lines[row] + (s.first_column + pixel * Stride) * s.channels + c;
        __m512i recent{};
        _Pragma("GCC unroll 32") for (int column = 0; column < (kTilePixels - 1) * Stride + Taps;
                                      ++column, from += s.channels) {
          const __m512i bytes =
              _mm512_maskz_broadcast_i32x4(0xffff, _mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
          recent =
              _mm512_mask_shuffle_epi8(_mm512_maskz_slli_epi32(0xffff, recent, 8), 0x1111111111111111, bytes, own_byte);
          RUSHLIGHT_EACH(int w = 0; w < kWords; ++w) {
            const int first = column - (Taps - 1 - 4 * w);
            if (first >= 0 && first % Stride == 0 && first / Stride < kTilePixels)
              add_quads(sums[first / Stride], recent, weights[w]);
          }
        }
      }
      RUSHLIGHT_EACH(int i = 0; i < kTilePixels; ++i) _mm512_store_si512(s.sums + (pixel + i) * s.stride + c, sums[i]);
    }
  }
}

/// The packed weights are the sum for each channel, and then the words of each row of taps for each channel.
class VnniDepthwise final : public IntegerConvolution {
 public:
  explicit VnniDepthwise(const IntegerShape& shape)
      : shape_(shape),
        stride_(round_up(shape.in_channels, kLanes)),
        taps_(shape.width.taps <= 3   ? 3
              : shape.width.taps <= 5 ? 5
                                      : kMostTaps),
        words_(ceil_div(taps_, 4)),
        columns_((round_up(shape.width.output, kTilePixels) - 1) * shape.width.stride + taps_),
        line_size_(round_up(checked_add(checked_mul(columns_, shape.in_channels), kLanes), 64)),
        threads_(threads_for(4.0 * shape.pixels() * shape.taps() * shape.in_channels)) {}

  std::string packing_format() const override { return "integer depthwise in fours"; }
  int64_t packed_size() const override { return 4 * (1 + shape_.height.taps * words_) * stride_; }
  int64_t scratch_size() const override { return checked_mul(threads_, worker_size()); }

  void pack(const int16_t* weights, std::byte* packed) const override {
    auto* words = reinterpret_cast<uint32_t*>(packed);
    std::fill_n(words, packed_size() / 4, 0);
    for (int64_t channel = 0; channel < shape_.in_channels; ++channel) {
      for (int64_t tap = 0; tap < shape_.taps(); ++tap, ++weights) {
        const int64_t row = tap / shape_.width.taps, age = taps_ - 1 - tap % shape_.width.taps;
        words[channel] += *weights;
        words[(1 + row * words_ + age / 4) * stride_ + channel] |= uint32_t{static_cast<uint8_t>(*weights)}
                                                                   << age % 4 * 8;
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
  int64_t sums_size() const { return 4 * kChunkPixels * stride_; }
  int64_t worker_size() const { return checked_add(sums_size(), checked_mul(shape_.height.taps, line_size_)); }

  /// Computes some lines of the output, which are counted across the batch, from a ring of padded lines of the input.
  void run_band(int64_t begin, int64_t end, const uint8_t* x, int32_t zero_point, const int32_t* packed, SumSink sink,
                std::byte* memory) const {
    constexpr void (*kKernels[][2])(const Stretch&) = {{sum_stretch<3, 1>, sum_stretch<3, 2>},
                                                       {sum_stretch<5, 1>, sum_stretch<5, 2>},
                                                       {sum_stretch<kMostTaps, 1>, sum_stretch<kMostTaps, 2>}};
    const Window &height = shape_.height, &width = shape_.width;
    const int64_t channels = shape_.in_channels;
    auto* sums = reinterpret_cast<int32_t*>(memory);
    auto* ring = reinterpret_cast<uint8_t*>(memory + sums_size());
    const auto slot = [&](int64_t padded_y) { return ring + padded_y % height.taps * line_size_; };
    std::fill_n(ring, height.taps * line_size_, zero_point);
    const int64_t left = std::min(width.padding, columns_) * channels;
    const int64_t copied = std::clamp<int64_t>(columns_ - width.padding, 0, width.input) * channels;

    const uint8_t* lines[kMostTaps];
    for (int64_t line = begin, ready = 0; line < end; ++line) {
      const int64_t top = line % height.output * height.stride;
      if (top == 0) ready = 0;
      for (ready = std::max(ready, top); ready < top + height.taps; ++ready) {
        const int64_t y = ready - height.padding;
        if (y >= 0 && y < height.input) {
          std::memcpy(slot(ready) + left, x + (line / height.output * height.input + y) * width.input * channels,
                      copied);
        } else {
          std::fill_n(slot(ready) + left, copied, zero_point);
        }
      }
      for (int64_t row = 0; row < height.taps; ++row) lines[row] = slot(top + row);
      for (int64_t first = 0; first < width.output; first += kChunkPixels) {
        const int64_t count = std::min(kChunkPixels, width.output - first);
        checkpoint(count * shape_.taps() * channels);
        kKernels[taps_ / 4][width.stride - 1](
            {lines, height.taps, first * width.stride, count, channels, stride_, packed + stride_, sums});
        sink({sums, stride_, packed, zero_point, line * width.output + first, count, 0, channels});
      }
    }
  }

  IntegerShape shape_;
  int64_t stride_;
  int64_t taps_;     // Those of the kernel that is used. The ones that the window lacks have no weight.
  int64_t words_;    // In one row of taps.
  int64_t columns_;  // Of a padded line.
  int64_t line_size_;
  int threads_;
};

}  // namespace

std::shared_ptr<const IntegerConvolution> vnni_depthwise(const IntegerShape& shape) {
  const auto suits = [](const Window& w) { return w.taps <= kMostTaps && w.dilation == 1 && w.padding >= 0; };
  if (!has_avx512_vnni() || !shape.byte_weights || !suits(shape.height) || !suits(shape.width) ||
      shape.width.stride > 2)
    return nullptr;
  return std::make_shared<VnniDepthwise>(shape);
}

#else

std::shared_ptr<const IntegerConvolution> vnni_depthwise(const IntegerShape& /*shape*/) { return nullptr; }

#endif

}  // namespace rush::kernels
