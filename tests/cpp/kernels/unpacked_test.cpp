#include "kernels/unpacked.h"

#include "kernels/harness.h"

namespace rush::kernels {
namespace {

void expect_unpacked_product(const MatmulShape& shape, bool is_transposed) {
  const auto [m, n, k] = shape;
  SCOPED_TRACE(testing::Message() << m << "x" << n << "x" << k << (is_transposed ? " transposed" : ""));
  const Array a(random_values(m * k));
  const Array values(random_values(k * n));
  const Matrix b{values.data(), is_transposed ? 1 : n, is_transposed ? k : 1};
  std::vector<double> expected(m * n);
  for (int64_t i = 0; i < m * n; ++i) {
    for (int64_t p = 0; p < k; ++p)
      expected[i] += double{a[i / n * k + p]} * values[p * b.row_stride + i % n * b.column_stride];
  }
  on_every_target(
      [&] {
        const Array c(shape.m * shape.n);
        multiply_unpacked(shape, a.data(), shape.k, b, c.data(), shape.n);
        EXPECT_TRUE(close_to(c, expected, 3e-6));
      },
      {1});
}

TEST(Unpacked, EveryTileAndRemainder) {
  for (const bool is_transposed : {false, true}) {
    for (const int64_t m : {1, 2, 3, 4, 8}) {
      for (const int64_t n : {1, 6, 32, 255}) {
        for (const int64_t k : {1, 16, 77}) expect_unpacked_product({m, n, k}, is_transposed);
      }
    }
  }
}

}  // namespace
}  // namespace rush::kernels
