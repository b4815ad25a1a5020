// Gaussian elimination with partial pivoting, in float64.
#pragma once

#include <cstdint>

namespace rush::kernels::float64 {

/// A matrix that is worked on in place. Its rows are consecutive values, a stride apart.
struct Block {
  double* values;
  int64_t rows;
  int64_t columns;
  int64_t stride;

  double* row(int64_t i) const { return values + i * stride; }
  Block part(int64_t first_row, int64_t first_column, int64_t height, int64_t width) const {
    return {row(first_row) + first_column, height, width, stride};
  }
};

/// The doubles of working memory, aligned to 64 bytes, that the next two need to write a block of this size on the
/// context's threads.
int64_t elimination_scratch_size(int64_t rows, int64_t columns);

/// Overwrites A with L and U. `pivots` gets the row, counted from 1, that was swapped with each row in turn.
void factorise(const Block& a, int32_t* pivots, double* scratch);

enum class Triangle : uint8_t { Lower, UnitLower, Upper };

/// Overwrites X with the solution of `T Y = X`, where T is a triangle of the square A.
void solve_triangle(const Block& a, Triangle triangle, const Block& x, double* scratch);

/// The most unknowns, and the most right-hand sides, of a small system.
constexpr int64_t kLargestSmallSystem = 8;

/// A batch of small systems `A X = B`. Each matrix is dense.
struct SmallSystems {
  int64_t count;
  int64_t order;
  int64_t columns;
  const double* a;  ///< Row-major.
  const double* b;  ///< Row-major.
  int64_t b_step;   ///< From one B to the next, which is 0 if all systems share one.
  double* x;        ///< Column-major.
  int32_t* infos;   ///< For each, 0 or the first pivot that is zero, counted from 1.
};

/// Solves several side by side, one in each lane of a vector, on the calling thread.
void solve_small(const SmallSystems& systems);

}  // namespace rush::kernels::float64
