#include "kernels/folds.h"

#include "kernels/harness.h"

namespace rush::kernels {
namespace {

constexpr double kCentre = 2;

double folded(Fold how, double total, double x) {
  if (how >= Fold::Maximum && std::isunordered(total, x)) return kNaN;
  const double totals[] = {
      total + x,          total + std::abs(x), total + (x - kCentre) * (x - kCentre), total + std::exp(x - kCentre),
      std::max(total, x), std::min(total, x)};
  return totals[static_cast<int>(how)];
}

template <typename T>
void expect_folds(Fold how, const FoldShape& shape, const T* x) {
  SCOPED_TRACE(testing::Message() << int(how) << " over " << shape.outer << " x " << shape.length << " x "
                                  << shape.inner);
  const double start = how == Fold::Maximum ? -kInfinity : how == Fold::Minimum ? kInfinity : 0;
  std::vector<double> expected(shape.outer * shape.inner, start);
  for (int64_t i = 0; i < shape.outer * shape.length * shape.inner; ++i) {
    double& total = expected[i / (shape.length * shape.inner) * shape.inner + i % shape.inner];
    total = folded(how, total, x[i]);
  }
  const std::vector<double> centres(Lines<T>::kMost, kCentre);
  on_every_target([&] {
    const Array y(std::ssize(expected));
    for_each_lines<T>(shape, x, [&](const Lines<T>& lines) {
      double results[Lines<T>::kMost];
      lines.fold(how, results, centres.data());
      for (int64_t i = 0; i < lines.count; ++i) y[lines.number(i)] = results[i];
    });
    EXPECT_TRUE(close_to(y, expected, 2e-7));
  });
}

TEST(Folds, TakeEveryShapeAndKeepNaN) {
  constexpr FoldShape kShapes[] = {{1, 1, 1},  {700, 3, 1}, {3, 8, 1},   {2, 45, 1},   {2, 0, 1},    {5, 0, 7},
                                   {9, 21, 3}, {2, 1, 6},   {3, 19, 37}, {1, 9, 1030}, {1, 5000, 2}, {0, 4, 4}};
  for (const FoldShape& shape : kShapes) {
    for (const Fold how :
         {Fold::Sum, Fold::Magnitudes, Fold::Squares, Fold::Exponentials, Fold::Maximum, Fold::Minimum}) {
      const Array x(random_values(shape.outer * shape.length * shape.inner));
      if (x.size() > 1 && how != Fold::Exponentials) x[x.size() / 3] = kNaN;
      expect_folds(how, shape, x.data());
      expect_folds(how, shape, std::vector<double>(x.begin(), x.end()).data());
    }
  }
}

}  // namespace
}  // namespace rush::kernels
