#pragma once

#include <cstdint>

namespace rush::kernels {

/// The real numbers that bytes stand for: `(byte - zero_point) * scale`.
struct Grid {
  float scale = 1;
  int32_t zero_point = 0;
  /// Results are kept within these, which is how ReLU and its kin are fused.
  int32_t low = 0;
  int32_t high = 255;
};

/// The grid on which PyTorch's dynamic quantization puts values from `least <= 0` to `most >= 0`, with `steps` steps.
/// If either is NaN, so is the scale.
Grid grid_covering(float least, float most, int steps);

}  // namespace rush::kernels
