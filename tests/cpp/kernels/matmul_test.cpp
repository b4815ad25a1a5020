#include "kernels/matmul.h"

#include "kernels/harness.h"
#include "kernels/matmul_float64.h"
#include "kernels/transpose.h"

namespace rush::kernels {
namespace {

/// A product with gaps between the rows of A and of C. The gaps of C must keep their NaN.
struct Problem {
  explicit Problem(const MatmulShape& sizes, int64_t gap = 0, bool transposed = true)
      : shape(sizes),
        a_stride(shape.k + gap),
        c_stride(shape.n + gap),
        a(random_values(shape.m * a_stride)),
        weights(random_values(shape.k * shape.n)),
        b(transposed ? Matrix{weights.data(), 1, shape.k} : Matrix{weights.data(), shape.n, 1}) {}

  std::vector<double> sums() const {
    std::vector<double> c(shape.m * c_stride, kNaN);
    for (int64_t i = 0; i < shape.m; ++i) {
      const float* row = a.data() + i * a_stride;
      for (int64_t j = 0; j < shape.n; ++j) {
        double sum = 0;
        for (int64_t l = 0; l < shape.k; ++l) sum += double{row[l]} * b.values[l * b.row_stride + j * b.column_stride];
        c[i * c_stride + j] = sum;
      }
    }
    return c;
  }

  void run(const Epilogue& epilogue, float* c) const {
    const Array packed = Array::aligned(packed_matrix_size(shape.k, shape.n));
    pack_matrix(b, shape.k, shape.n, packed.data());
    matmul(shape, a.data(), a_stride, packed.data(), c, c_stride, epilogue);
  }

  MatmulShape shape;
  int64_t a_stride;
  int64_t c_stride;
  Array a;
  Array weights;
  Matrix b;
};

void expect_right(const Problem& problem, std::initializer_list<int> thread_counts = {1, 3}) {
  SCOPED_TRACE(testing::Message() << problem.shape.m << " x " << problem.shape.n << " x " << problem.shape.k);
  const std::vector<double> sums = problem.sums();
  const Epilogues epilogues(std::ssize(sums), problem.c_stride);
  for (const Epilogue& epilogue : epilogues.all()) {
    const std::vector<double> expected = epilogues.apply(epilogue, sums);
    const auto check = [&] {
      const Array c(std::ssize(sums));
      problem.run(epilogue, c.data());
      EXPECT_TRUE(close_to(c, expected, 3e-6));
    };
    on_every_target(check, thread_counts);
  }
}

TEST(Matmul, CoversEveryTileHeightAndWidth) {
  for (const int64_t m : {1, 2, 3, 4, 5, 6, 7, 13}) {
    for (const int64_t n : {1, 7, 8, 12, 16, 25, 32, 47, 64, 65, 127, 128, 235}) {
      expect_right(Problem({m, n, 11}, m % 2 * 3, n % 2 == 0), {1});
    }
  }
}

TEST(Matmul, NarrowPanelsTakeSeveralStepsAtOnce) {
  for (const int64_t n : {1, 4, 5, 8, 9, 16, 72}) {
    for (const int64_t k : {16, 18, 19, 44}) expect_right(Problem({53, n, k}, k % 3, false), {1});
  }
}

TEST(Matmul, SplitsLargeProductsIntoBlocksAndTasks) {
  for (const MatmulShape& shape :
       {MatmulShape{1, 531, 1031}, {3, 150, 1100}, {19, 203, 1543}, {13, 40, 4201}, {601, 21, 67}}) {
    expect_right(Problem(shape));
    expect_right(Problem(shape, 5, false));
  }
}

TEST(Matmul, TakesTallOperandsInBands) { expect_right(Problem({1201, 40, 881}), {1}); }

TEST(Matmul, TakesEmptySizes) {
  for (const MatmulShape& shape : {MatmulShape{0, 5, 3}, {4, 0, 3}, {9, 21, 0}}) expect_right(Problem(shape, 1));
}

TEST(Matmul, PacksAMatrixWithNoConsecutiveValues) {
  Problem problem({5, 38, 9});
  problem.shape.n = 19;
  problem.b = {problem.weights.data(), 38, 2};
  expect_right(problem);
}

TEST(Matmul, ReluKeepsNaN) {
  const Problem problem({7, 19, 5});
  problem.a[7] = kNaN;
  expect_right(problem);
}

TEST(Matmul, OverwritesItsResidual) {
  const Problem problem({8, 19, 2400});
  const std::vector<float> residual = random_values(8 * 19);
  std::vector<double> expected = problem.sums();
  for (size_t i = 0; i < expected.size(); ++i) expected[i] += residual[i];
  on_every_target([&] {
    const Array c(residual);
    problem.run({.residual = c.data()}, c.data());
    EXPECT_TRUE(close_to(c, expected, 3e-6));
  });
}

TEST(Transpose, MovesEveryValueAndNothingElse) {
  for (const int64_t rows : {0, 1, 3, 4, 19, 37}) {
    for (const int64_t columns : {0, 1, 3, 8, 43}) {
      for (const int64_t gap : {0, 2}) {
        const Array x(random_values(rows * (columns + gap)));
        std::vector<double> expected(columns * (rows + gap), kNaN);
        for (int64_t i = 0; i < rows; ++i) {
          for (int64_t j = 0; j < columns; ++j) expected[j * (rows + gap) + i] = x[i * (columns + gap) + j];
        }
        on_every_target([&] {
          const Array y(std::ssize(expected));
          transpose(x.data(), columns + gap, y.data(), rows + gap, rows, columns);
          EXPECT_TRUE(close_to(y, expected, 0)) << rows << " x " << columns;
        });
      }
    }
  }
}

TEST(Matmul, Float64AtEveryEdgeOfATileAndOfABlock) {
  constexpr MatmulShape kShapes[] = {{1, 1, 1},   {5, 7, 3},    {6, 32, 1}, {13, 33, 257},
                                     {2, 200, 9}, {395, 9, 11}, {4, 4, 0},  {0, 4, 4}};
  for (const MatmulShape& shape : kShapes) {
    for (const bool transposed : {false, true}) {
      const Problem problem(shape, 0, transposed);
      const std::vector<double> a(problem.a.begin(), problem.a.end());
      const std::vector<double> b(problem.weights.begin(), problem.weights.end());
      const std::vector<double> sums = problem.sums();
      on_every_target([&] {
        const Array room = Array::aligned(2 * float64::packed_matrix_size(shape.k, shape.n));
        auto* packed = reinterpret_cast<double*>(room.data());
        std::vector<double> c(sums.size(), kNaN);
        float64::pack_matrix(b.data(), problem.b.row_stride, problem.b.column_stride, shape.k, shape.n, packed);
        float64::matmul(shape, a.data(), shape.k, packed, c.data());
        EXPECT_EQ(c, sums);  // The factors have so few digits that nothing rounds.
      });
    }
  }
}

}  // namespace
}  // namespace rush::kernels
