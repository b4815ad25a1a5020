#include "kernels/int8/grid.h"

#include <algorithm>
#include <cmath>

namespace rush::kernels {

Grid grid_covering(float least, float most, int steps) {
  constexpr double kScaleOfZeros = 0.1;
  constexpr double kLeastScale = 6.1e-5f;
  // Rounding the zero point can push the largest value one step further.
  const int high = std::min(steps + 1, 255);
  const double scale = (static_cast<double>(most) - least) / steps;
  if (!std::isfinite(scale)) return {NAN, 0, 0, high};
  if (std::isinf(1 / static_cast<float>(scale))) return {kScaleOfZeros, 0, 0, high};
  return {static_cast<float>(std::max(scale, kLeastScale)), static_cast<int32_t>(std::nearbyint(-least / scale)), 0,
          high};
}

}  // namespace rush::kernels
