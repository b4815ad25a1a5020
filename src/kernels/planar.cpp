// Convolution with positions in the lanes, for groups that have too few outputs to fill a vector.
//
// The image is copied into a frame with a plane for each channel and each *phase*: the positions that leave the same
// remainders by the strides. In such a plane, a tap reads consecutive values for consecutive outputs. The lines of the
// frame run on into each other, and the sums that fall between two lines are dropped.

#include <algorithm>
#include <array>
#include <vector>

#include "base/check.h"
#include "base/integers.h"
#include "base/parallel.h"
#include "base/watchdog.h"
#include "kernels/convolution_methods.h"
#include "kernels/targets.h"
#include "kernels/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/planar.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

template <int Filters>
RUSHLIGHT_KEEP_ORDER void sum_taps(const float* x, const int64_t* offsets, int64_t taps, const float* weights,
                                   int64_t count, float* sums, int64_t stride) {
  // 12 sums, the inputs and one broadcast fit in 16 registers. Each count divides a band in every instruction set.
  constexpr int kVectors = Filters <= 2 ? 6 : 3;
  for (int64_t at = 0; at < count; at += kVectors * kLanes) {
    Vector totals[Filters][kVectors];
    RUSHLIGHT_UNROLL
    for (int i = 0; i < Filters * kVectors; ++i) totals[i / kVectors][i % kVectors] = zeros();
    for (int64_t tap = 0; tap < taps; ++tap) {
      const float* from = x + offsets[tap] + at;
      RUSHLIGHT_UNROLL
      for (int f = 0; f < Filters; ++f) {
        const Vector weight = splat(weights[f * taps + tap]);
        RUSHLIGHT_UNROLL
        for (int v = 0; v < kVectors; ++v) totals[f][v] = hn::MulAdd(load(from + v * kLanes), weight, totals[f][v]);
      }
    }
    RUSHLIGHT_UNROLL
    for (int i = 0; i < Filters * kVectors; ++i)
      store(totals[i / kVectors][i % kVectors], sums + i / kVectors * stride + at + i % kVectors * kLanes);
  }
}

}  // namespace

void sum_planar_taps(int64_t filters, const float* x, const int64_t* offsets, int64_t taps, const float* weights,
                     int64_t count, float* sums, int64_t stride) {
  static_assert(kMostPlanarFilters == 4);
  constexpr std::array kByFilters = {sum_taps<1>, sum_taps<2>, sum_taps<3>, sum_taps<4>};
  kByFilters[filters - 1](x, offsets, taps, weights, count, sums, stride);
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(sum_planar_taps);

namespace {

// A task's sums, a band of positions in a slice of the channels, stay in the first-level cache while they are turned.
constexpr int64_t kBand = 96;
constexpr int64_t kSlice = 32;

/// The length of a phase's plane along the axis.
int64_t plane_extent(const Window& w) { return w.output + (w.taps - 1) * w.dilation / w.stride; }

class PlanarConvolution final : public Convolution {
 public:
  explicit PlanarConvolution(const ConvolutionShape& shape)
      : shape_(shape),
        filters_(shape.out_channels / shape.groups),
        line_(plane_extent(shape.width)),
        plane_(checked_mul(plane_extent(shape.height), line_)),
        channel_(checked_mul(plane_, shape.height.stride * shape.width.stride)),
        positions_((shape.height.output - 1) * line_ + shape.width.output) {
    const Window& height = shape.height;
    const Window& width = shape.width;
    offsets_.reserve(shape.in_channels / shape.groups * height.taps * width.taps);
    for (int64_t channel = 0; channel < shape.in_channels / shape.groups; ++channel) {
      for (int64_t tap = 0; tap < height.taps * width.taps; ++tap) {
        const int64_t down = tap / width.taps * height.dilation;
        const int64_t across = tap % width.taps * width.dilation;
        const int64_t phase = down % height.stride * width.stride + across % width.stride;
        offsets_.push_back(channel * channel_ + phase * plane_ + down / height.stride * line_ + across / width.stride);
      }
    }
  }

  bool reads_planes() const override { return shape_.offers_planes; }
  std::string packing_format() const override { return "planar"; }
  int64_t packed_size() const override { return shape_.out_channels * std::ssize(offsets_); }
  /// The last band reads past the last plane.
  int64_t scratch_size() const override { return checked_mul(shape_.in_channels, channel_) + kBand; }
  void pack(const float* weights, float* packed) const override { std::copy_n(weights, packed_size(), packed); }

  void run(const float* x, const float* packed, float* y, const Epilogue& epilogue, float* scratch) const override {
    const int64_t inputs = shape_.height.input * shape_.width.input * shape_.in_channels;
    const int64_t outputs = shape_.height.output * shape_.width.output * shape_.out_channels;
    const int64_t groups_at_once = std::min(kSlice / filters_, shape_.groups);
    const int64_t slices = ceil_div(shape_.groups, groups_at_once);
    const int64_t bands = ceil_div(positions_, kBand);
    const int64_t work = kBand * groups_at_once * filters_ * std::ssize(offsets_);
    std::fill_n(scratch + scratch_size() - kBand, kBand, 0.0f);
    for (int64_t image = 0; image < shape_.batch; ++image) {
      fill_frame(x + image * inputs, scratch);
      parallel_each(bands * slices, work / 8, [&](int64_t task) {
        checkpoint(work);
        const int64_t group = task / bands * groups_at_once;
        run_band(scratch, packed, task % bands * kBand, group, std::min(groups_at_once, shape_.groups - group),
                 y + image * outputs, epilogue.from(0, image * outputs));
      });
    }
  }

 private:
  void fill_frame(const float* image, float* frame) const {
    const Window& height = shape_.height;
    const Window& width = shape_.width;
    const int64_t channels = shape_.in_channels;
    const int64_t lines = plane_ / line_;
    parallel_each(channel_ / line_, channels * line_, [&](int64_t line) {
      const int64_t phase = line / lines;
      const int64_t row = line % lines * height.stride + phase / width.stride - height.padding;
      const int64_t column = phase % width.stride - width.padding;  // That of the line's first value.
      const auto reaching = [&](int64_t edge) {
        return std::clamp<int64_t>(-floor_div(column - edge, width.stride), 0, line_);
      };
      const bool is_inside = row >= 0 && row < height.input;
      const int64_t begin = is_inside ? reaching(0) : 0;
      const int64_t end = is_inside ? reaching(width.input) : 0;
      const int64_t pixel = row * width.input + column + begin * width.stride;
      float* const first = frame + line * line_;
      for (int64_t channel = 0; channel < channels; ++channel) {
        float* to = first + channel * channel_;
        std::fill(to, to + begin, 0.0f);
        std::fill(to + end, to + line_, 0.0f);
        if (!reads_planes() || begin == end) continue;
        const float* from = image + channel * height.input * width.input + pixel;
        if (width.stride == 1) std::copy_n(from, end - begin, to + begin);
        for (int64_t i = 0; width.stride > 1 && i < end - begin; ++i) to[begin + i] = from[i * width.stride];
      }
      if (!reads_planes() && begin < end)
        transpose(image + pixel * channels, width.stride * channels, first + begin, channel_, end - begin, channels);
    });
  }

  void run_band(const float* frame, const float* weights, int64_t position, int64_t first_group, int64_t groups,
                float* y, const Epilogue& epilogue) const {
    const int64_t taps = std::ssize(offsets_);
    const int64_t count = std::min(kBand, positions_ - position);
    const int64_t first = first_group * filters_;
    const int64_t channels = groups * filters_;
    alignas(64) float planes[kSlice][kBand];
    for (int64_t i = 0; i < groups; ++i) {
      const float* x = frame + (first_group + i) * (shape_.in_channels / shape_.groups) * channel_ + position;
      HWY_DYNAMIC_DISPATCH(sum_planar_taps)
      (filters_, x, offsets_.data(), taps, weights + (first + i * filters_) * taps, count, planes[i * filters_], kBand);
    }
    for (int64_t c = 0; c < channels && (epilogue.scale != nullptr || epilogue.bias != nullptr); ++c) {
      const float scale = epilogue.scale != nullptr ? epilogue.scale[first + c] : 1;
      const float bias = epilogue.bias != nullptr ? epilogue.bias[first + c] : 0;
      multiply_add({planes[c]}, {&scale, true}, {&bias, true}, planes[c], count);
    }
    for (int64_t done = 0; done < count;) {
      const int64_t column = (position + done) % line_;
      const int64_t pixels = std::min(count - done, shape_.width.output - column);
      const int64_t offset = ((position + done) / line_ * shape_.width.output + column) * shape_.out_channels + first;
      if (pixels > 0) store_pixels(planes[0] + done, pixels, channels, y + offset, epilogue.from(0, offset));
      done += line_ - column;
    }
  }

  /// Turns planes into pixels, and applies the residual and the activation.
  void store_pixels(const float* planes, int64_t pixels, int64_t channels, float* y, const Epilogue& epilogue) const {
    const int64_t stride = shape_.out_channels;
    alignas(64) float sums[kBand * kSlice];
    const bool is_plain = epilogue.residual == nullptr && epilogue.activation.function == Unary::Identity;
    if (is_plain) return transpose(planes, kBand, y, stride, channels, pixels);
    transpose(planes, kBand, sums, channels, channels, pixels);
    const int64_t runs = channels == stride ? 1 : pixels;
    const int64_t length = pixels * channels / runs;
    for (int64_t i = 0; i < runs && epilogue.residual != nullptr; ++i)
      binary(Binary::Add, {sums + i * length}, {epilogue.residual + i * stride}, sums + i * length, length);
    unary(epilogue.activation, sums, sums, pixels * channels);
    for (int64_t i = 0; i < runs; ++i) std::copy_n(sums + i * length, length, y + i * stride);
  }

  ConvolutionShape shape_;
  int64_t filters_;  // In each group.
  int64_t line_;     // This and the next two are sizes in the frame.
  int64_t plane_;
  int64_t channel_;
  int64_t positions_;
  std::vector<int64_t> offsets_;  // Of the values that one sum takes, in the order of its weights.
};

}  // namespace

bool suits_planes(const ConvolutionShape& shape) {
  constexpr int64_t kLongestStride = 4;
  constexpr int64_t kFewestTaps = 8;
  constexpr int64_t kMostTaps = 1 << 16;  // It keeps an offset for each.
  // Most of the frame must be of use.
  const auto is_compact = [](const Window& w) { return w.stride <= kLongestStride && plane_extent(w) <= 2 * w.output; };
  const auto has_few_lines = [](const Window& w) {
    return w.stride <= kLongestStride && plane_extent(w) <= 2 * std::max(w.output, w.input / w.stride);
  };
  const int64_t depth = shape.in_channels / shape.groups;
  const int64_t filters = shape.out_channels / shape.groups;
  const int64_t taps = depth * shape.height.taps * shape.width.taps;
  return filters <= kMostPlanarFilters && taps >= kFewestTaps && taps <= kMostTaps &&
         shape.height.output * shape.width.output >= kBand && has_few_lines(shape.height) && is_compact(shape.width);
}

std::shared_ptr<const Convolution> planar_convolution(const ConvolutionShape& shape) {
  return std::make_shared<PlanarConvolution>(shape);
}

}  // namespace rush::kernels
#endif
