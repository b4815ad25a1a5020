#pragma once

#include <cstdint>
#include <span>
#include <type_traits>

#include "kernels/blend.h"

// Weighted sums of pixels, which is what all interpolation comes down to.

namespace rush::ops {

using kernels::Tap;

/// `kernels::blend` for float32 and float64.
template <typename T>
void blend(const T* x, std::span<const Tap<T>> taps, T* y, int64_t count, bool accumulate = false) {
  constexpr int64_t kLeastForVectors = 8;
  if constexpr (std::is_same_v<T, float>) {
    if (count >= kLeastForVectors) return kernels::blend(x, taps, y, count, accumulate);
  }
  for (int64_t i = 0; i < count; ++i) {
    T sum = accumulate ? y[i] : 0;
    for (const Tap<T>& tap : taps) sum += tap.weight * x[tap.offset + i];
    y[i] = sum;
  }
}

/// Sums any number of weighted pixels of a channels-last image into one, without allocating.
template <typename T>
class PixelSum {
 public:
  PixelSum(const T* image, T* result, int64_t channels) : image_(image), result_(result), channels_(channels) {}

  void add(int64_t pixel, T weight) {
    if (count_ == kCapacity) flush();
    taps_[count_++] = {pixel * channels_, weight};
  }

  /// Brings the result up to date.
  void flush() {
    blend<T>(image_, {taps_, count_}, result_, channels_, started_);
    count_ = 0;
    started_ = true;
  }

 private:
  static constexpr size_t kCapacity = 64;

  const T* image_;
  T* result_;
  int64_t channels_;
  Tap<T> taps_[kCapacity];
  size_t count_ = 0;
  bool started_ = false;
};

/// Keys's cubic convolution kernel, at a distance from its centre. `a` is its slope at distance 1.
template <typename T>
T cubic_weight(T distance, T a) {
  if (distance < 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a : 0;
}

/// The slope that PyTorch takes from OpenCV.
constexpr double kCubicSlope = -0.75;

}  // namespace rush::ops
