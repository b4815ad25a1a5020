#pragma once

#include <cstdint>

namespace rush::kernels {

/// How a window slides along one axis: tap `t` of output `o` reads input `o * stride - padding + t * dilation`.
/// Taps may fall off either end. The defaults describe an axis that isn't there.
struct Window {
  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
};

}  // namespace rush::kernels
