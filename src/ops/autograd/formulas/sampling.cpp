#include "ops/autograd/formulas/sampling.h"

#include "ops/aten/nn/blending.h"
#include "ops/autograd/formulas/common.h"
#include "ops/dispatch/modes.h"

namespace rush::autograd {
namespace {

using ops::Interpolation;
using ops::Padding;

/// For each point, one place that it reads and how much that counts.
struct Reading {
  Tensor place;
  Tensor weight;
};

struct SampledAxis {
  int64_t size;
  Padding padding;
  bool align_corners;

  /// Brings positions into the image, unless there are zeros around it.
  Tensor pad(Tensor position) const {
    if (padding == Padding::Zeros) return position;
    if (padding == Padding::Reflection && size > 1) {
      const double edge = align_corners ? 0 : -0.5;
      const int64_t period = 2 * (align_corners ? size - 1 : size);
      const Tensor phase = call("aten::fmod", abs(position - edge), period);
      position = where(lt(phase, period / 2), phase, period - phase) + edge;
    }
    return call("aten::hardtanh", position, 0, size - 1);
  }

  Reading read(const Tensor& position, const Tensor& weight) const {
    const Tensor inside = ge(position, 0) & lt(position, size);
    return {to(where(inside, position, 0), DType::Int64), where(inside, weight, 0)};
  }

  std::vector<Reading> readings(const Tensor& given, Interpolation interpolation) const {
    const Tensor position = interpolation == Interpolation::Cubic ? given : pad(given);
    if (interpolation == Interpolation::Nearest) {
      const Tensor nearest = call("aten::round", position);
      return {read(nearest, nearest * 0 + 1)};
    }
    const Tensor left = call("aten::floor", position.detach());
    const Tensor t = position - left;
    if (interpolation == Interpolation::Linear) return {read(left, 1 - t), read(left + 1, t)};
    constexpr double kA = ops::kCubicSlope;
    const auto near = [](const Tensor& d) { return ((kA + 2) * d - (kA + 3)) * d * d + 1; };
    const auto far = [](const Tensor& d) { return ((kA * d - 5 * kA) * d + 8 * kA) * d - 4 * kA; };
    return {read(pad(left - 1), far(t + 1)), read(pad(left), near(t)), read(pad(left + 1), near(1 - t)),
            read(pad(left + 2), far(2 - t))};
  }
};

}  // namespace

Tensor sample_by_gathering(const Tensor& x, const Tensor& points, int64_t interpolation, int64_t padding,
                           bool align_corners) {
  check(interpolation >= 0 && interpolation <= 2 && padding >= 0 && padding <= 2,
        "the interpolation mode {} and the padding mode {} must be 0, 1 or 2", interpolation, padding);
  const Dims grid = points.sizes().slice(1, points.dim() - 1);
  std::vector<Reading> all = {{zeros({}, DType::Int64), ones({}, points.dtype())}};
  for (int64_t d = 2; d < x.dim(); ++d) {
    const Tensor positions = reshape(select(points, -1, x.dim() - 1 - d), {x.size(0), 1, grid.product()});
    std::vector<Reading> next;
    const SampledAxis axis{x.size(d), static_cast<Padding>(padding), align_corners};
    for (const Reading& inner : axis.readings(positions, static_cast<Interpolation>(interpolation))) {
      for (const Reading& outer : all)
        next.push_back({outer.place * x.size(d) + inner.place, outer.weight * inner.weight});
    }
    all = std::move(next);
  }
  const Tensor pixels = flatten(x, 2);
  Tensor total = zeros({}, points.dtype());
  for (const auto& [place, weight] : all) {
    total = total + gather(pixels, 2, expand(place, {x.size(0), x.size(1), grid.product()})) * weight;
  }
  return to(view(total, x.sizes().slice(0, 2) + grid), x.dtype());
}

}  // namespace rush::autograd
