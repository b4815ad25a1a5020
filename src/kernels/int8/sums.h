#pragma once

#include <cstdint>

#include "base/function_ref.h"
#include "kernels/epilogue.h"
#include "kernels/int8/grid.h"
#include "kernels/int8/multiplier.h"

// What becomes of the 32-bit sums of an integer product, while they are still in the cache.

namespace rush::kernels {

/// Part of a product whose rows are pixels and whose columns are channels. The true sum in row `r` and column `c` of
/// the part is `values[r * stride + c] - zero_point * weight_sums[c]`. Both may be read up to a multiple of 16 columns.
struct Sums {
  const int32_t* values;
  int64_t stride;
  const int32_t* weight_sums;
  int32_t zero_point;
  int64_t first_row;
  int64_t rows;
  int64_t first_column;
  int64_t columns;
};

/// Takes each part of a product once, on any thread.
using SumSink = FunctionRef<void(const Sums&)>;

/// The way from a sum to a byte. Each stage rounds as it would by itself, so fusing them changes no result.
struct Requantization {
  const float* bias;        ///< For each column, in units of the sum.
  const float* multiplier;  ///< For each column, the steps of `grid` in one unit of the sum.
  Grid grid;
  const uint8_t* addend = nullptr;  ///< If not null, it is laid out like the output, and added.
  Grid addend_grid;
  Grid total_grid;
  const uint8_t* table = nullptr;  ///< If not null, the result is looked up among these 256 bytes.
};

// The output is a dense matrix of `width` columns.

void requantize(const Sums& sums, const Requantization& how, uint8_t* y, int64_t width);

/// Where the real numbers that sums stand for go: to floats, to bytes, or to both.
struct Results {
  float* floats = nullptr;
  uint8_t* bytes = nullptr;
  const float* steps = nullptr;  ///< For each column, the steps of the grid in one unit. The grid's scale is unused.
  Grid grid;
};

/// The way from a sum to a real number: the epilogue, whose scale isn't null, takes the sum times `input_scale`.
struct Dequantization {
  float input_scale;
  Epilogue epilogue;
  Results results;
  int64_t width;
};

void dequantize(const Sums& sums, const Dequantization& how);

/// Computes sums with AVX-512 VNNI, and dequantizes them from the registers. The processor then overlaps that, and the
/// waits for the output's memory, with the next multiplications. `place` has no values, and at most a panel's columns.
/// It returns the number of rows that it has done, which may be 0. The results are those of `dequantize`.
int64_t multiply_and_dequantize(const PanelProduct& product, const Sums& place, const Dequantization& how);

/// Rounds `count` floats to bytes. The `period` values of `steps` apply to them in turn.
void quantize_channels(const float* x, const float* steps, int64_t period, const Grid& grid, uint8_t* y, int64_t count);

}  // namespace rush::kernels
