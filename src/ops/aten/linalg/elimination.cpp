#include "ops/aten/linalg/elimination.h"

#include <algorithm>

#include "base/integers.h"
#include "base/memory.h"
#include "kernels/lu.h"

namespace rush::ops {
namespace {

using kernels::float64::Block;
using kernels::float64::Triangle;

/// A copy of a row-major matrix for the kernels to work on.
struct WorkingCopy : Block {
  WorkingCopy(const double* from, int64_t height, int64_t width) : Block{nullptr, height, width, width} {
    // An odd number of cache lines from row to row spreads a column over the whole cache.
    constexpr int64_t kLine = kAlignment / sizeof(double);
    if (width >= 4 * kLine) stride = round_up(width, kLine) | kLine;
    memory = allocate(rows * stride * sizeof(double));
    values = reinterpret_cast<double*>(memory.get());
    for (int64_t i = 0; i < rows && columns > 0; ++i) std::copy_n(from + i * columns, columns, row(i));
  }

  void store_by_columns(double* to) const {
    constexpr int64_t kBand = 32;
    for (int64_t first = 0; first < rows; first += kBand) {
      const int64_t end = std::min(first + kBand, rows);
      for (int64_t j = 0; j < columns; ++j) {
        for (int64_t i = first; i < end; ++i) to[j * rows + i] = row(i)[j];
      }
    }
  }

  int32_t first_zero_pivot() const {
    for (int32_t i = 0; i < std::min(rows, columns); ++i) {
      if (row(i)[i] == 0) return i + 1;
    }
    return 0;
  }

  std::shared_ptr<std::byte> memory;
};

std::shared_ptr<std::byte> scratch_for_elimination(int64_t rows, int64_t columns) {
  return allocate(kernels::float64::elimination_scratch_size(rows, columns) * sizeof(double));
}

}  // namespace

int32_t real_lu(int64_t rows, int64_t columns, const double* a, double* factors, int32_t* pivots) {
  const WorkingCopy matrix(a, rows, columns);
  factorise(matrix, pivots, reinterpret_cast<double*>(scratch_for_elimination(rows, columns).get()));
  matrix.store_by_columns(factors);
  return matrix.first_zero_pivot();
}

int32_t real_solve(int64_t n, int64_t columns, const double* a, Structure structure, const double* b, double* x) {
  if (n == 0) return 0;
  const WorkingCopy matrix(a, n, n);
  const WorkingCopy sides(b, n, columns);
  const auto memory = scratch_for_elimination(n, std::max(n, columns));
  auto* scratch = reinterpret_cast<double*>(memory.get());
  if (structure == Structure::General) {
    const auto room = allocate(n * sizeof(int32_t));
    auto* pivots = reinterpret_cast<int32_t*>(room.get());
    factorise(matrix, pivots, scratch);
    for (int64_t i = 0; i < n; ++i) {
      if (pivots[i] != i + 1) std::swap_ranges(sides.row(i), sides.row(i) + columns, sides.row(pivots[i] - 1));
    }
    solve_triangle(matrix, Triangle::UnitLower, sides, scratch);
  }
  solve_triangle(matrix, structure == Structure::Lower ? Triangle::Lower : Triangle::Upper, sides, scratch);
  sides.store_by_columns(x);
  return matrix.first_zero_pivot();
}

}  // namespace rush::ops
