#include "kernels/arithmetic_float64.h"
#include "kernels/harness.h"
#include "kernels/lu.h"
#include "kernels/matmul_float64.h"
#include "kernels/small_products.h"

namespace rush::kernels {
namespace {

/// Random values that end at an inaccessible page. They have so few digits that their products don't round.
template <typename T>
struct Guarded {
  explicit Guarded(int64_t count) : size(count), room(count * static_cast<int64_t>(sizeof(T)) / 4) {
    std::ranges::transform(random_values(count, -9, 9), data(), [](float x) { return std::round(x * 8) / 8; });
  }

  T* data() const { return reinterpret_cast<T*>(room.data()); }
  T& operator[](int64_t i) const { return data()[i]; }
  std::vector<double> copy() const { return {data(), data() + size}; }

  int64_t size;
  Array room;
};

/// The strides of a dense matrix.
struct Strides {
  Strides(int64_t rows, int64_t columns, bool transposed)
      : row(transposed ? 1 : columns), column(transposed ? rows : 1) {}

  int64_t row;
  int64_t column;
};

template <typename T>
void add_product(const MatmulShape& shape, const T* a, Strides left, const T* b, Strides right, int sign, double* c) {
  for (int64_t i = 0; i < shape.m * shape.n; ++i) {
    for (int64_t p = 0; p < shape.k; ++p)
      c[i] += sign * a[i / shape.n * left.row + p * left.column] * b[p * right.row + i % shape.n * right.column];
  }
}

TEST(Float64, ProductsOfFactorsWhereTheyLie) {
  constexpr MatmulShape kShapes[] = {{1, 1, 1},   {9, 1, 11},    {1, 301, 19}, {2, 35, 3},   {3, 5, 129},
                                     {31, 67, 9}, {7, 197, 131}, {583, 3, 2},  {53, 41, 70}, {4, 4, 0}};
  for (const MatmulShape& shape : kShapes) {
    for (int variant = 0; variant < 8; ++variant) {
      const Guarded<double> a(shape.m * shape.k), b(shape.k * shape.n), before(shape.m * shape.n);
      const Strides left(shape.m, shape.k, (variant & 1) != 0), right(shape.k, shape.n, (variant & 2) != 0);
      const bool subtracts = (variant & 4) != 0;
      std::vector<double> expected = subtracts ? before.copy() : std::vector<double>(before.size);
      add_product(shape, a.data(), left, b.data(), right, subtracts ? -1 : 1, expected.data());
      on_every_target([&] {
        const Guarded<double> c(before.size), scratch(float64::product_scratch_size(shape) * context().threads);
        std::copy_n(before.data(), c.size, c.data());
        float64::multiply({shape,
                           {a.data(), left.row, left.column},
                           {b.data(), right.row, right.column},
                           c.data(),
                           shape.n,
                           subtracts},
                          scratch.data());
        EXPECT_EQ(c.copy(), expected) << shape.m << " x " << shape.n << " x " << shape.k << ", " << variant;
      });
    }
  }
}

template <typename T>
void test_small_products() {
  constexpr MatmulShape kShapes[] = {{1, 1, 1}, {3, 3, 3}, {6, 1, 19}, {1, 6, 19}, {7, 39, 5}, {5, 32, 64}};
  for (const MatmulShape& shape : kShapes) {
    for (int variant = 0; variant < 4; ++variant) {
      const int64_t count = shape.k <= 3 ? 67 : 3;
      const Guarded<T> a(count * shape.m * shape.k), b(count * shape.k * shape.n);
      const Strides left(shape.m, shape.k, (variant & 1) != 0), right(shape.k, shape.n, (variant & 2) != 0);
      std::vector<double> expected(count * shape.m * shape.n);
      std::vector<int64_t> a_starts, b_starts;
      for (int64_t i = 0; i < count; ++i) {
        add_product(shape, &a[a_starts.emplace_back(i * shape.m * shape.k)], left,
                    &b[b_starts.emplace_back(i * shape.k * shape.n)], right, 1, &expected[i * shape.m * shape.n]);
      }
      on_every_target(
          [&] {
            const Guarded<T> c(std::ssize(expected));
            small_products(shape, count, Matrices<T>{a.data(), a_starts.data(), left.row, left.column},
                           Matrices<T>{b.data(), b_starts.data(), right.row, right.column}, c.data());
            EXPECT_EQ(c.copy(), expected) << shape.m << " x " << shape.n << " x " << shape.k << ", " << variant;
          },
          {1});
    }
  }
}

TEST(Float64, SmallProductsInEitherWidth) {
  test_small_products<float>();
  test_small_products<double>();
}

/// The largest magnitude in `A X - B`, relative to that in X. A and B are row-major.
double residual(int64_t n, int64_t columns, const double* a, const double* b, const double* x, bool x_by_columns) {
  std::vector<double> rest(b, b + n * columns);
  add_product({n, columns, n}, a, {n, n, false}, x, {n, columns, x_by_columns}, -1, rest.data());
  double error = 0;
  double size = 1;
  for (int64_t i = 0; i < n * columns; ++i) {
    if (!std::isfinite(x[i])) return kInfinity;
    error = std::max(error, std::abs(rest[i]));
    size = std::max(size, std::abs(x[i]));
  }
  return error / size;
}

TEST(Float64, EliminationAtEveryEdgeOfALeaf) {
  for (const int64_t n : {2, 16, 17, 33, 71}) {
    for (const int64_t columns : {1, 7, 69}) {
      const Guarded<double> a(n * n), b(n * columns);
      on_every_target([&] {
        const Guarded<double> factors(a.size), x(b.size);
        const Guarded<double> scratch(round_up(float64::elimination_scratch_size(n, std::max(n, columns)), 8));
        std::copy_n(a.data(), a.size, factors.data());
        std::copy_n(b.data(), b.size, x.data());
        const float64::Block lu{factors.data(), n, n, n}, sides{x.data(), n, columns, columns};
        std::vector<int32_t> pivots(n);
        factorise(lu, pivots.data(), scratch.data());
        for (int64_t i = 0; i < b.size; ++i) std::swap(x[i], sides.row(pivots[i / columns] - 1)[i % columns]);
        solve_triangle(lu, float64::Triangle::UnitLower, sides, scratch.data());
        solve_triangle(lu, float64::Triangle::Upper, sides, scratch.data());
        EXPECT_LT(residual(n, columns, a.data(), b.data(), x.data(), false), 1e-11) << n << ", " << columns;
      });
    }
  }
}

TEST(Float64, SmallSystemsSideBySide) {
  constexpr int64_t kCount = 11;
  for (const int64_t n : {2, 3, 8}) {
    const Guarded<double> a(kCount * n * n), b(kCount * n * n);
    for (int64_t i = 0; i < a.size; ++i) a[i] += std::sin(static_cast<double>(i * i));
    // In the first matrix, the second row is a third of the first.
    std::fill_n(a.data(), n * n, 0);
    a[0] = a[1] = 3;
    a[n] = a[n + 1] = 1;
    on_every_target([&] {
      const Guarded<double> x(b.size);
      std::vector<int32_t> infos(kCount, -1);
      float64::solve_small({kCount, n, n, a.data(), b.data(), n * n, x.data(), infos.data()});
      EXPECT_EQ(infos[0], 2);
      for (int64_t i = 1; i < kCount; ++i) {
        EXPECT_EQ(infos[i], 0);
        EXPECT_LT(residual(n, n, &a[i * n * n], &b[i * n * n], &x[i * n * n], true), 1e-13);
      }
    });
  }
}

TEST(Float64, PowersAreWithinOneUlp) {
  constexpr int64_t kCount = 7001;
  const Guarded<double> bases(kCount), exponents(kCount), y(kCount);
  const std::vector<float> logarithms = random_values(kCount, -745, 712);
  for (int64_t i = 0; i < kCount; ++i) {
    bases[i] = std::exp(std::sin(static_cast<double>(i)) * (i % 2 == 0 ? 0.4 : 40)) * (i % 5 == 0 ? -1 : 1);
    exponents[i] = logarithms[i] / std::log(std::abs(bases[i]));
    if (i % 3 == 0) exponents[i] = std::round(exponents[i]);
  }
  on_every_target(
      [&] {
        float64::power({bases.data()}, {exponents.data()}, y.data(), kCount);
        for (int64_t i = 0; i < kCount; ++i) {
          const double expected = std::pow(bases[i], exponents[i]);
          ASSERT_TRUE(std::isnan(expected) ? std::isnan(y[i]) : std::nextafter(y[i], expected) == expected)
              << bases[i] << " ^ " << exponents[i];
        }
      },
      {1});
}

TEST(Float64, ComparisonsTellEveryOrderApart) {
  const double numbers[] = {-kInfinity, -1, -0.0, 0.0, 1, 1 + 0x1p-52, kNaN};
  std::vector<double> a, b;
  for (int i = 0; i < 49; ++i) a.push_back(numbers[i / 7]), b.push_back(numbers[i % 7]);
  on_every_target([&] {
    bool at_most[49], differs[49];
    float64::compare({.if_less = true, .if_equal = true}, {a.data()}, {b.data()}, at_most, 49);
    float64::compare({true, false, true, true}, {&numbers[2], true}, {b.data()}, differs, 49);
    for (int i = 0; i < 49; ++i) {
      EXPECT_EQ(at_most[i], a[i] <= b[i]) << i;
      EXPECT_EQ(differs[i], b[i] != 0) << i;
    }
  });
}

}  // namespace
}  // namespace rush::kernels
