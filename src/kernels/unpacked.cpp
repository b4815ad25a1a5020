// Products of a few rows, for which B is read too seldom to repay packing it. If B's columns are consecutive values,
// each element of C is a dot product. If its rows are, each row of C is a weighted sum of them.

#include "kernels/unpacked.h"

#include <algorithm>

#include "base/watchdog.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/unpacked.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

// 3x4 sums, 3 vectors of A and 1 of B fill 16 registers.
constexpr int kMostRows = 3;
constexpr int kColumns = 4;

// The vectors of B that every row of A takes before the next ones come, so that they stay in the first-level cache.
constexpr int64_t kBlock = 32;
constexpr int64_t kBlocksPerCheckpoint = 64;

// A decoder's cache comes from main memory, in pieces too short for the processor to get ahead by itself. A single row
// has no loads to spare for that.
constexpr int64_t kAhead = 24;

/// Some rows of A and C, and a block of B.
struct Tile {
  int64_t n;
  int64_t k;
  const float* a;
  int64_t a_stride;
  const float* b;
  int64_t b_stride;  ///< The one that isn't 1.
  float* c;
  int64_t c_stride;
};

#if HWY_TARGET == HWY_SCALAR
HWY_INLINE void store_totals(const Vector (&sums)[kColumns], float* to) {
  for (int j = 0; j < kColumns; ++j) to[j] = sum_of_lanes(sums[j]);
}
#else
template <typename D>
HWY_INLINE void store_sum_of_blocks(D d, hn::Vec<D> v, float* to) {
  if constexpr (hn::MaxLanes(D()) == kColumns) {
    hn::StoreU(v, d, to);
  } else {
    constexpr hn::Half<D> kHalf;
    store_sum_of_blocks(kHalf, hn::LowerHalf(kHalf, v) + hn::UpperHalf(kHalf, v), to);
  }
}

/// Sums the lanes of four vectors at once, in a third of the shuffles that one at a time would take.
HWY_INLINE void store_totals(const Vector (&sums)[kColumns], float* to) {
  const Floats d;
  const Vector even = hn::InterleaveLower(d, sums[0], sums[2]) + hn::InterleaveUpper(d, sums[0], sums[2]);
  const Vector odd = hn::InterleaveLower(d, sums[1], sums[3]) + hn::InterleaveUpper(d, sums[1], sums[3]);
  store_sum_of_blocks(d, hn::InterleaveLower(d, even, odd) + hn::InterleaveUpper(d, even, odd), to);
}
#endif

template <int Rows, typename Lanes>
HWY_INLINE void add_products(const Tile& tile, const float* const (&columns)[kColumns], int64_t i, Lanes lanes,
                             Vector (&sums)[Rows][kColumns]) {
  Vector rows[Rows];
  RUSHLIGHT_UNROLL
  for (int r = 0; r < Rows; ++r) rows[r] = lanes.load(tile.a + r * tile.a_stride + i);
  RUSHLIGHT_UNROLL
  for (int j = 0; j < kColumns; ++j) {
    const Vector column = lanes.load(columns[j] + i);
    if (Rows > 1) prefetch_span<kLanes>(columns[j], i + kAhead * tile.b_stride);
    RUSHLIGHT_UNROLL
    for (int r = 0; r < Rows; ++r) sums[r][j] = hn::MulAdd(rows[r], column, sums[r][j]);
  }
}

template <int Rows>
RUSHLIGHT_KEEP_ORDER void dot_columns(const Tile tile) {
  for (int64_t first = 0; first < tile.n; first += kColumns) {
    const float* columns[kColumns];
    Vector sums[Rows][kColumns];
    RUSHLIGHT_UNROLL
    for (int j = 0; j < kColumns; ++j) {
      columns[j] = tile.b + std::min(first + j, tile.n - 1) * tile.b_stride;
      RUSHLIGHT_UNROLL
      for (int r = 0; r < Rows; ++r) sums[r][j] = zeros();
    }
    int64_t i = 0;
    for (; i + kLanes <= tile.k; i += kLanes) add_products(tile, columns, i, Whole(), sums);
    if (i < tile.k) add_products(tile, columns, i, Part{tile.k - i}, sums);
    RUSHLIGHT_UNROLL
    for (int r = 0; r < Rows; ++r) {
      float* to = tile.c + r * tile.c_stride + first;
      float ragged[kColumns];
      const bool is_whole = first + kColumns <= tile.n;
      store_totals(sums[r], is_whole ? to : ragged);
      RUSHLIGHT_UNROLL
      for (int j = 0; j < kColumns - 1; ++j) {
        if (!is_whole && first + j < tile.n) to[j] = ragged[j];
      }
    }
  }
}

template <int Rows, int Vectors, typename Lanes>
HWY_INLINE void add_weighted_rows(const Tile& tile, int64_t column, Lanes lanes) {
  Vector sums[Rows][Vectors];
  RUSHLIGHT_UNROLL
  for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = zeros();
  const float* b = tile.b + column;
  for (int64_t i = 0; i < tile.k; ++i) {
    Vector weights[Rows];
    RUSHLIGHT_UNROLL
    for (int r = 0; r < Rows; ++r) weights[r] = splat(tile.a[r * tile.a_stride + i]);
    RUSHLIGHT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Vector values = lanes.load(b + i * tile.b_stride + v * kLanes);
      if (Rows > 1) prefetch_span<kLanes>(b, (i + kAhead) * tile.b_stride + v * kLanes);
      RUSHLIGHT_UNROLL
      for (int r = 0; r < Rows; ++r) sums[r][v] = hn::MulAdd(weights[r], values, sums[r][v]);
    }
  }
  RUSHLIGHT_UNROLL
  for (int i = 0; i < Rows * Vectors; ++i) {
    float* to = tile.c + i / Vectors * tile.c_stride + column + i % Vectors * kLanes;
    lanes.store(lanes.load(to) + sums[i / Vectors][i % Vectors], to);
  }
}

/// Adds to C from `column` on, in ever narrower tiles. A single row needs eight sums to keep the units busy.
template <int Rows, int Vectors = Rows == 1 ? 2 * kColumns : kColumns>
RUSHLIGHT_KEEP_ORDER void sum_rows(const Tile tile, int64_t column = 0) {
  for (; column + Vectors * kLanes <= tile.n; column += Vectors * kLanes)
    add_weighted_rows<Rows, Vectors>(tile, column, Whole());
  if (column == tile.n) return;
  if constexpr (Vectors > 1) {
    sum_rows<Rows, Vectors / 2>(tile, column);
  } else {
    add_weighted_rows<Rows, 1>(tile, column, Part{tile.n - column});
  }
}

template <int Rows = kMostRows>
HWY_INLINE void multiply_block(Tile tile, int64_t rows, bool by_rows) {
  for (; rows >= Rows; rows -= Rows) {
    by_rows ? sum_rows<Rows>(tile) : dot_columns<Rows>(tile);
    if (rows == Rows) return;
    tile.a += Rows * tile.a_stride;
    tile.c += Rows * tile.c_stride;
  }
  if constexpr (Rows > 1) multiply_block<Rows - 1>(tile, rows, by_rows);
}

}  // namespace

void multiply_unpacked(const MatmulShape& shape, const float* a, int64_t a_stride, const Matrix& b, float* c,
                       int64_t c_stride) {
  const bool by_rows = b.column_stride == 1 && (b.row_stride != 1 || shape.n > shape.k);
  const int64_t vectors = by_rows ? shape.k : shape.n;
  const int64_t stride = by_rows ? b.row_stride : b.column_stride;
  for (int64_t row = 0; by_rows && row < shape.m; ++row) std::fill_n(c + row * c_stride, shape.n, 0.0f);
  for (int64_t first = 0; first < vectors; first += kBlock) {
    if (first % (kBlock * kBlocksPerCheckpoint) == 0)
      checkpoint(shape.m * (by_rows ? shape.n : shape.k) * std::min(vectors - first, kBlock * kBlocksPerCheckpoint));
    const int64_t count = std::min(kBlock, vectors - first);
    const float* block = b.values + first * stride;
    multiply_block(by_rows ? Tile{shape.n, count, a + first, a_stride, block, stride, c, c_stride}
                           : Tile{count, shape.k, a, a_stride, block, stride, c + first, c_stride},
                   shape.m, by_rows);
  }
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(multiply_unpacked);

void multiply_unpacked(const MatmulShape& shape, const float* a, int64_t a_stride, const Matrix& b, float* c,
                       int64_t c_stride) {
  HWY_DYNAMIC_DISPATCH(multiply_unpacked)(shape, a, a_stride, b, c, c_stride);
}

}  // namespace rush::kernels
#endif
