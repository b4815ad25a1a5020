// The register tile: a few rows of A times one or more panels of B.
#if defined(RUSHLIGHT_KERNELS_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUSHLIGHT_KERNELS_TILE_INL_H
#undef RUSHLIGHT_KERNELS_TILE_INL_H
#else
#define RUSHLIGHT_KERNELS_TILE_INL_H
#endif

#include <algorithm>

#include "kernels/epilogue-inl.h"
#include "kernels/product.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

// 6x2 sums, 2 vectors of B and 1 broadcast fill 15 of 16 registers. With 32 registers, 6x4 sums fill 29.
constexpr int kPanelVectors = kRegisters / 8;
constexpr int64_t kPanelWidth = kPanelVectors * kLanes;

// Two multiply-add units with a latency of four cycles need eight independent sums.
constexpr int kSumsInFlight = 8;

// Rows are split evenly, so a strip with fewer than this is the only one, and has nothing to prefetch for.
constexpr int kLeastSplitRows = kTileRows / 2;

/// What the tiles of a strip prefetch as they go. All is in bytes.
struct Lookahead {
  uintptr_t start;     ///< For the first tile.
  int64_t per_column;  ///< Later tiles start further on.
  int64_t step;        ///< For each step of the depth. Zero turns prefetching off.
};

/// Up to `kTileRows` rows of a product, over one block of B.
struct Strip {
  Finisher finisher;  ///< Has no epilogue until the last block of the depth.
  const float* packed_b;
  int64_t k;
  int64_t c_stride;
  Range depth;
  Range columns;
  int64_t run_length;
  const int64_t* first_run;  ///< The run in which `depth` begins,
  int64_t skipped;           ///< and how far into it.
  int64_t offset;            ///< Of the first row in C.
  const float* rows[kTileRows];

  Lookahead lookahead;
  bool prefetches_c;  ///< Whether each tile asks for the one below it.
  bool is_plain;      ///< It takes the whole depth, which is not zero, and leaves C to the hardware.
};

/// Adds one step of the depth. More than `kPanelVectors` vectors span several panels.
template <int Rows, int Vectors>
HWY_INLINE void add_step(const float* const (&rows)[Rows], int64_t i, const float* b, int64_t panel_size,
                         Vector (&sums)[Rows][Vectors]) {
  Vector weights[Vectors];
  RUSHLIGHT_UNROLL
  for (int v = 0; v < Vectors; ++v) weights[v] = load(b + v / kPanelVectors * panel_size + v % kPanelVectors * kLanes);
  RUSHLIGHT_UNROLL
  for (int r = 0; r < Rows; ++r) {
    const Vector value = splat(rows[r][i]);
    RUSHLIGHT_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(value, weights[v], sums[r][v]);
  }
}

// The loops over the depth are not unrolled: GCC then runs out of registers, and there is nothing to gain.
template <int Rows, int Vectors>
HWY_INLINE void accumulate(const Strip& strip, int64_t column, Vector (&sums)[Rows][Vectors]) {
  constexpr int64_t kWidth = std::min(Vectors, kPanelVectors) * kLanes;
  const float* rows[Rows];
  RUSHLIGHT_UNROLL
  for (int r = 0; r < Rows; ++r) rows[r] = strip.rows[r];
  strip.finisher.start(sums, column, Whole());
  const int64_t panel_size = strip.k * kWidth;
  const float* b = strip.packed_b + column * strip.k + strip.depth.begin * kWidth;
  const int64_t prefetch_step = Rows >= kLeastSplitRows ? strip.lookahead.step : 0;
  uintptr_t ahead = strip.lookahead.start + (column - strip.columns.begin) * strip.lookahead.per_column;
  const int64_t* run = strip.first_run;
  for (int64_t left = strip.depth.size(), skipped = strip.skipped; left > 0; ++run, skipped = 0) {
    const int64_t length = std::min(left, strip.run_length - skipped);
    left -= length;
    int64_t i = *run + skipped;
    const int64_t end = i + length;
    if (prefetch_step == 0) {
      for (; i < end; ++i, b += kWidth) add_step(rows, i, b, panel_size, sums);
    } else {
      for (; i < end; ++i, b += kWidth, ahead += prefetch_step) {
        prefetch(ahead);
        add_step(rows, i, b, panel_size, sums);
      }
    }
  }
}

/// Stores a tile that overhangs the last column. Every size of tile shares this code, which is long and seldom runs.
HWY_NOINLINE inline void store_ragged(const Strip& strip, const Vector* sums, int rows, int vectors, int64_t column) {
  for_each_vector(strip.columns.end - column, [&](int64_t i, auto lanes) {
    Vector part[kTileRows][1];
    for (int r = 0; r < kTileRows; ++r) part[r][0] = sums[std::min(r, rows - 1) * vectors + i / kLanes];
    strip.finisher.store(part, {strip.offset + column + i, strip.c_stride, column + i, rows}, lanes,
                         strip.depth.begin > 0);
  });
}

/// Covers the strip with tiles from `column` on, for as long as the last vector of a tile holds a column.
template <int Rows, int Vectors>
RUSHLIGHT_KEEP_ORDER int64_t multiply_tiles(const Strip& strip, int64_t column) {
  for (; column + (Vectors - 1) * kLanes < strip.columns.end; column += Vectors * kLanes) {
    if (Rows >= kLeastSplitRows && strip.prefetches_c) {
      strip.finisher.prefetch_tile<Rows, Vectors>(strip.offset + Rows * strip.c_stride + column, strip.c_stride);
    }
    Vector sums[Rows][Vectors];
    accumulate(strip, column, sums);
    if (column + Vectors * kLanes <= strip.columns.end) {
      strip.finisher.store(sums, {strip.offset + column, strip.c_stride, column, Rows}, Whole(), strip.depth.begin > 0);
    } else {
      Vector spilled[Rows * Vectors];  // A copy, since an array whose address is taken can't live in registers.
      RUSHLIGHT_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) spilled[i] = sums[i / Vectors][i % Vectors];
      store_ragged(strip, spilled, Rows, Vectors, column);
    }
  }
  return column;
}

/// The same for the whole panels of a plain strip with no lookahead. Without the bookkeeping, short tiles run up to a
/// tenth faster.
template <int Rows>
RUSHLIGHT_KEEP_ORDER int64_t multiply_plain_tiles(const Strip& strip, int64_t column) {
  const float* rows[Rows];
  RUSHLIGHT_UNROLL
  for (int r = 0; r < Rows; ++r) rows[r] = strip.rows[r];
  const float* b = strip.packed_b + column * strip.k;
  for (; column + kPanelWidth <= strip.columns.end; column += kPanelWidth) {
    Vector sums[Rows][kPanelVectors];
    strip.finisher.start(sums, column, Whole());
    const int64_t* run = strip.first_run;
    const float* const panel_end = b + strip.k * kPanelWidth;
    do {
      int64_t i = *run++;
      const int64_t end = i + strip.run_length;
      do {
        add_step(rows, i, b, 0, sums);
        b += kPanelWidth;
      } while (++i < end);
    } while (b < panel_end);
    strip.finisher.store(sums, {strip.offset + column, strip.c_stride, column, Rows}, Whole());
  }
  return column;
}

/// Starts with the widest tile that has a use, and leaves the rest of the columns to ever narrower ones.
template <int Rows, int Vectors = std::max(kSumsInFlight / Rows / kPanelVectors, 1) * kPanelVectors>
HWY_INLINE void multiply_strip(const Strip& strip, int64_t column) {
  if constexpr (Rows >= kTileRows - 1 && Vectors == kPanelVectors) {
    if (strip.is_plain && strip.lookahead.step == 0) column = multiply_plain_tiles<Rows>(strip, column);
    if (column == strip.columns.end) return;
  }
  column = multiply_tiles<Rows, Vectors>(strip, column);
  if constexpr (Vectors > 1) {
    constexpr int kNarrower = Vectors > kPanelVectors ? Vectors / 2 : Vectors - 1;
    if (column < strip.columns.end) multiply_strip<Rows, kNarrower>(strip, column);
  }
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
