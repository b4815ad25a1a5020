#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/parallel.h"
#include "base/watchdog.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"

// torchvision's operators on the overlap of boxes.

namespace rush::ops {
namespace {

/// Boxes are `x1, y1, x2, y2`.
template <typename T>
T overlap(const T* a, const T* b) {
  const T width = std::max<T>(0, std::min(a[2], b[2]) - std::max(a[0], b[0]));
  const T height = std::max<T>(0, std::min(a[3], b[3]) - std::max(a[1], b[1]));
  const auto area = [](const T* box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  return width * height / (area(a) + area(b) - width * height);
}

/// From the highest score down. NaN is the highest, and equal scores keep their order.
std::vector<int64_t> ranking(const std::vector<double>& scores) {
  std::vector<int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
    return scores[a] > scores[b] || (std::isnan(scores[a]) && !std::isnan(scores[b]));
  });
  return order;
}

Tensor suppress_overlaps(const Tensor& boxes, const Tensor& scores, double threshold) {
  check(scores.dim() == 1 && boxes.sizes() == Dims{scores.size(0), 4},
        "the boxes {} and the scores {} must be [n, 4] and [n]", boxes.sizes(), scores.sizes());
  std::vector<int64_t> kept;
  Floats::visit(boxes.dtype(), [&]<typename T>() {
    const std::vector<T> corners = boxes.to_vector<T>();
    for (const int64_t i : ranking(scores.to_vector<double>())) {
      checkpoint(16 * std::ssize(kept));
      const auto hides = [&](int64_t better) { return overlap(&corners[4 * better], &corners[4 * i]) > threshold; };
      if (std::ranges::none_of(kept, hides)) kept.push_back(i);
    }
  });
  return Tensor::from(kept);
}

/// A point of the plane.
using Point = std::complex<double>;

struct Polygon {
  // A cut adds one corner to a convex polygon. The room to spare is for what rounding does to a flat one.
  std::array<Point, 24> corners;
  int count = 0;

  /// The part whose extent in `direction`, a unit vector, is at most `limit`.
  Polygon cut(Point direction, double limit) const {
    Polygon part;
    for (int i = 0; i < count; ++i) {
      const Point from = corners[i];
      const Point to = corners[(i + 1) % count];
      const double before = (from * std::conj(direction)).real() - limit;
      const double after = (to * std::conj(direction)).real() - limit;
      if (before <= 0) part.corners[part.count++] = from;
      if (before * after < 0) part.corners[part.count++] = from + (to - from) * (before / (before - after));
    }
    return part;
  }

  double area() const {
    double twice = 0;
    for (int i = 0; i < count; ++i) twice += (std::conj(corners[i]) * corners[(i + 1) % count]).imag();
    return std::abs(twice) / 2;
  }
};

/// Boxes are a centre, a width, a height and an angle in degrees, which turns anticlockwise when y points down.
double rotated_overlap(const double* a, const double* b) {
  constexpr double kLeastArea = 1e-14;
  if (a[2] * a[3] < kLeastArea || b[2] * b[3] < kLeastArea) return 0;
  const auto heading = [](const double* box) { return std::polar(1.0, -box[4] * std::numbers::pi / 180); };
  Polygon shared;
  for (const Point side : {Point(1, 1), Point(-1, 1), Point(-1, -1), Point(1, -1)}) {
    const Point corner(side.real() * a[2] / 2, side.imag() * a[3] / 2);
    shared.corners[shared.count++] = Point(a[0] - b[0], a[1] - b[1]) + corner * heading(a);
  }
  Point direction = heading(b);
  for (const double size : {b[2], b[3], b[2], b[3]}) {
    shared = shared.cut(direction, std::abs(size) / 2);
    direction *= Point(0, 1);
  }
  return shared.area() / (a[2] * a[3] + b[2] * b[3] - shared.area());
}

void prepare_rotated_overlaps(Step& step, const Tensor& a, const Tensor& b) {
  check(a.dim() == 2 && b.dim() == 2 && a.size(1) == 5 && b.size(1) == 5, "the boxes {} and {} must be [n, 5]",
        a.sizes(), b.sizes());
  const Operand first = step.input(a, DType::Float64);
  const Operand second = step.input(b, DType::Float64);
  const Operand out = step.output(DType::Float32, {a.size(0), b.size(0)});
  step.run([=, rows = a.size(0), columns = b.size(0)](const Memory& m) {
    parallel_each(rows * columns, 256, [&](int64_t i) {
      m.get<float>(out)[i] =
          rotated_overlap(m.get<double>(first) + i / columns * 5, m.get<double>(second) + i % columns * 5);
    });
  });
}

}  // namespace

void define_boxes(Definitions& ops) {
  ops.reader("torchvision::nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor", suppress_overlaps);
  ops.primitive("torchvision::box_iou_rotated(Tensor boxes1, Tensor boxes2) -> Tensor", prepare_rotated_overlaps);
}

}  // namespace rush::ops
