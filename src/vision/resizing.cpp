// Resizes as PIL does, to the last bit: across and then down, in fixed point, with whole numbers after each pass.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/check.h"
#include "core/format.h"
#include "rushlight/ops/functions.h"
#include "rushlight/vision/images.h"

namespace rush::vision {
namespace {

constexpr int kFractionBits = 22;

double filter(Interpolation how, double offset) {
  const double x = std::abs(offset);
  if (how == Interpolation::Bilinear) return std::max(1 - x, 0.0);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

/// The inputs that make one output.
struct Taps {
  int64_t first;
  std::vector<int32_t> weights;
};

Taps taps_for(int64_t position, int64_t inputs, int64_t outputs, Interpolation how) {
  const double scale = static_cast<double>(inputs) / outputs;
  const double width = std::max(scale, 1.0);
  const double reach = (how == Interpolation::Bicubic ? 2 : 1) * width;
  const double centre = (position + 0.5) * scale;
  const int64_t first = std::max<int64_t>(std::floor(centre - reach + 0.5), 0);
  std::vector<double> exact(std::min<int64_t>(std::floor(centre + reach + 0.5), inputs) - first);
  for (size_t i = 0; i < exact.size(); ++i) exact[i] = filter(how, (first + i - centre + 0.5) * (1 / width));
  const double total = std::accumulate(exact.begin(), exact.end(), 0.0);
  Taps taps{first};
  for (const double weight : exact) taps.weights.push_back(std::lround(std::ldexp(weight / total, kFractionBits)));
  return taps;
}

Tensor resize_along(const Tensor& image, int64_t dim, int64_t outputs, Interpolation how) {
  if (image.size(dim) == outputs) return image;
  // With that dimension first, each tap runs over a long row.
  const Tensor source = transpose(image, 0, dim).dense_copy(DType::UInt8);
  const Tensor result = Tensor::empty(source.sizes().with(0, outputs), DType::UInt8);
  std::vector<int32_t> sums(source.numel() / source.size(0));
  for (int64_t position = 0; position < outputs; ++position) {
    const Taps taps = taps_for(position, source.size(0), outputs, how);
    std::ranges::fill(sums, 1 << (kFractionBits - 1));
    const uint8_t* in = source.data<uint8_t>() + taps.first * sums.size();
    for (const int32_t weight : taps.weights) {
      for (int32_t& sum : sums) sum += weight * *in++;
    }
    std::ranges::transform(sums, result.mutable_data<uint8_t>() + position * sums.size(),
                           [](int32_t sum) { return std::clamp(sum >> kFractionBits, 0, 255); });
  }
  return transpose(result, 0, dim);
}

}  // namespace

Tensor resize(const Tensor& image, int64_t height, int64_t width, Interpolation how) {
  check(image.dtype() == DType::UInt8 && image.dim() == 3 && image.numel() > 0 && height > 0 && width > 0,
        "{} can't be resized to {} by {}. An image is a uint8 [channel, height, width] tensor", image.type(), height,
        width);
  return resize_along(resize_along(image, 2, width, how), 1, height, how);
}

}  // namespace rush::vision
