// As in float32, B is packed into panels and cut into blocks that stay in the second-level cache, and strips of A run
// across each block.

#include "kernels/matmul_float64.h"

#include <algorithm>

#include "base/integers.h"
#include "base/parallel.h"
#include "base/watchdog.h"
#include "kernels/product.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul_float64.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

using Doubles = hn::ScalableTag<double>;

constexpr int64_t kDoubleLanes = hn::MaxLanes(Doubles());
// 6 rows of these, a vector of B for each and one broadcast fill 15 of 16 registers, or 29 of 32.
constexpr int kVectors = kRegisters / 8;
constexpr int64_t kWidth = kVectors * kDoubleLanes;
// A strip of A this deep takes 12 KB, and stays in the first-level cache while the panels stream past it.
constexpr int64_t kDepth = 256;

/// One register tile of C, and the parts of A and B that add to it.
struct Tile {
  const double* a;
  int64_t a_stride;
  const double* panel;
  int64_t depth;
  double* c;
  int64_t c_stride;
  int64_t columns;
  bool is_first;  ///< C holds nothing yet.
};

template <int Rows>
RUSHLIGHT_KEEP_ORDER void multiply_tile(const Tile& tile) {
  const Doubles d;
  hn::Vec<Doubles> sums[Rows][kVectors];
  RUSHLIGHT_UNROLL
  for (int r = 0; r < Rows; ++r) {
    prefetch(reinterpret_cast<uintptr_t>(tile.c + r * tile.c_stride));
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::Zero(d);
  }
  const double* a = tile.a;
  const double* panel = tile.panel;
  const int64_t a_stride = tile.a_stride;
#pragma GCC unroll 2
  for (const double* end = a + tile.depth; a != end; ++a, panel += kWidth) {
    hn::Vec<Doubles> b[kVectors];
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors; ++v) b[v] = hn::Load(d, panel + v * kDoubleLanes);
    RUSHLIGHT_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const hn::Vec<Doubles> factor = hn::Set(d, a[r * a_stride]);
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(factor, b[v], sums[r][v]);
    }
  }

  HWY_ALIGN double spare[Rows][kWidth];
  const bool is_whole = tile.columns == kWidth;
  const bool adds = is_whole && !tile.is_first;
  double* const to = is_whole ? tile.c : spare[0];
  const int64_t stride = is_whole ? tile.c_stride : kWidth;
  RUSHLIGHT_UNROLL
  for (int r = 0; r < Rows; ++r) {
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      double* place = to + r * stride + v * kDoubleLanes;
      hn::StoreU(adds ? sums[r][v] + hn::LoadU(d, place) : sums[r][v], d, place);
    }
  }
  for (int r = 0; r < Rows && !is_whole; ++r) {
    double* row = tile.c + r * tile.c_stride;
    for (int64_t j = 0; j < tile.columns; ++j) row[j] = tile.is_first ? spare[r][j] : row[j] + spare[r][j];
  }
}

template <int Rows = kTileRows>
HWY_INLINE void multiply_tile_of(int64_t rows, const Tile& tile) {
  if (rows == Rows) return multiply_tile<Rows>(tile);
  if constexpr (Rows > 1) multiply_tile_of<Rows - 1>(rows, tile);
}

}  // namespace

int64_t panel_width64() { return kWidth; }

void multiply64(const MatmulShape& shape, const double* a, int64_t a_stride, const double* packed_b, double* c,
                Range rows, Range columns) {
  const int64_t step = ceil_div(shape.k, ceil_div(shape.k, kDepth));
  for (int64_t done = 0; done < shape.k; done += step) {
    const int64_t depth = std::min(step, shape.k - done);
    checkpoint(rows.size() * columns.size() * depth);
    for (int64_t row = rows.begin; row < rows.end; row += kTileRows) {
      for (int64_t column = columns.begin; column < columns.end; column += kWidth) {
        multiply_tile_of(std::min<int64_t>(kTileRows, rows.end - row),
                         {a + row * a_stride + done, a_stride, packed_b + column * shape.k + done * kWidth, depth,
                          c + row * shape.n + column, shape.n, std::min(kWidth, columns.end - column), done == 0});
      }
    }
  }
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(panel_width64);
HWY_EXPORT(multiply64);

namespace float64 {

int64_t packed_matrix_size(int64_t k, int64_t n) { return k * round_up(n, HWY_DYNAMIC_DISPATCH(panel_width64)()); }

void pack_matrix(const double* b, int64_t row_stride, int64_t column_stride, int64_t k, int64_t n, double* packed) {
  const int64_t width = HWY_DYNAMIC_DISPATCH(panel_width64)();
  // A few rows at a time, so that B is read in order whichever way it lies.
  const int64_t height = column_stride == 1 ? 16 : std::max<int64_t>(k, 1);
  const int64_t panels = ceil_div(n, width);
  parallel_each(ceil_div(k, height) * panels, height * width, [&](int64_t task) {
    const int64_t column = task % panels * width;
    const int64_t first = task / panels * height;
    const int64_t present = std::min(width, n - column);
    for (int64_t row = first; row < std::min(first + height, k); ++row) {
      const double* from = b + row * row_stride + column * column_stride;
      double* to = packed + column * k + row * width;
      for (int64_t j = 0; j < present; ++j) to[j] = from[j * column_stride];
      std::fill(to + present, to + width, 0.0);
    }
  });
}

void matmul(const MatmulShape& shape, const double* a, int64_t a_stride, const double* packed_b, double* c) {
  // A block of B this wide takes 192 KB. Fetching it costs little beside a band of rows this tall.
  constexpr int64_t kBlockWidth = 96;
  constexpr int64_t kBandRows = 32 * kTileRows;
  if (shape.k == 0) return void(std::fill_n(c, shape.m * shape.n, 0.0));
  const int64_t blocks = ceil_div(shape.n, kBlockWidth);
  if (blocks == 0) return;
  const int64_t bands = std::max(ceil_div(shape.m, kBandRows), std::min(shape.m / kTileRows, thread_count() / blocks));
  const int64_t cost = std::min(shape.m, kBandRows) * std::min(shape.n, kBlockWidth) * shape.k / 4;
  parallel_each(bands * blocks, cost, [&](int64_t task) {
    const int64_t column = task % blocks * kBlockWidth;
    HWY_DYNAMIC_DISPATCH(multiply64)
    (shape, a, a_stride, packed_b, c, share(shape.m, kTileRows, bands, task / blocks),
     {column, std::min(column + kBlockWidth, shape.n)});
  });
}

}  // namespace float64
}  // namespace rush::kernels
#endif
