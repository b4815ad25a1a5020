#pragma once

#include <cstdint>
#include <span>

namespace rush::kernels {

/// One term of a weighted sum: the values from `offset` on, times `weight`.
template <typename T>
struct Tap {
  int64_t offset;
  T weight;
};

/// `y[i] = sum(tap.weight * x[tap.offset + i])` for `i < count`, on the calling thread. `accumulate` adds to `y`.
void blend(const float* x, std::span<const Tap<float>> taps, float* y, int64_t count, bool accumulate);

}  // namespace rush::kernels
