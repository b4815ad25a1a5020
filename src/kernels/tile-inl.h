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

constexpr int kStepsPerPrefetch = 4;

/// Up to `kTileRows` rows of a product, over one block of B.
struct Strip {
  const Product* product;
  const Epilogue* epilogue;  ///< Empty until the last block of the depth.
  Range depth;
  Range columns;
  int64_t run_length;
  const int64_t* first_run;  ///< The run in which `depth` begins,
  int64_t skipped;           ///< and how far into it.
  int64_t first_row;
  const float* rows[kTileRows];
  int64_t prefetch_distance;  ///< In bytes, from where a tile starts reading B to where it starts prefetching.
  int64_t prefetch_step;      ///< In bytes.
};

/// `Rows` by `Vectors` sums. More than `kPanelVectors` vectors span several panels.
template <int Rows, int Vectors>
struct Tile {
  static constexpr int64_t kWidth = std::min(Vectors, kPanelVectors) * kLanes;

  Vector sums[Vectors][Rows];

  HWY_INLINE void step(const float* const (&rows)[Rows], int64_t i, const float* b, int64_t panel_size) {
    Vector weights[Vectors];
    RUSHLIGHT_UNROLL
    for (int v = 0; v < Vectors; ++v)
      weights[v] = load(b + v / kPanelVectors * panel_size + v % kPanelVectors * kLanes);
    RUSHLIGHT_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Vector value = splat(rows[r][i]);
      RUSHLIGHT_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[v][r] = hn::MulAdd(value, weights[v], sums[v][r]);
    }
  }

  HWY_INLINE void accumulate(const Strip& strip, int64_t column) {
    const float* rows[Rows];
    RUSHLIGHT_UNROLL
    for (int r = 0; r < Rows; ++r) {
      rows[r] = strip.rows[r];
      RUSHLIGHT_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[v][r] = zeros();
    }
    const int64_t k = strip.product->shape.k;
    const float* b = strip.product->packed_b + column * k + strip.depth.begin * kWidth;
    // An integer, because it may pass the end of B, where prefetching is harmless and a pointer is not allowed.
    uintptr_t ahead = reinterpret_cast<uintptr_t>(b) + strip.prefetch_distance;
    const int64_t* run = strip.first_run;
    for (int64_t left = strip.depth.size(), skipped = strip.skipped; left > 0; ++run, skipped = 0) {
      const int64_t length = std::min(left, strip.run_length - skipped);
      left -= length;
      int64_t i = *run + skipped;
      const int64_t end = i + length;
      for (; i + kStepsPerPrefetch <= end; i += kStepsPerPrefetch, ahead += strip.prefetch_step) {
        __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);  // NOLINT(performance-no-int-to-ptr)
        RUSHLIGHT_UNROLL
        for (int j = 0; j < kStepsPerPrefetch; ++j, b += kWidth) step(rows, i + j, b, k * kWidth);
      }
      for (; i < end; ++i, b += kWidth) step(rows, i, b, k * kWidth);
    }
  }
};

/// Adds what earlier blocks of the depth left in C, and stores the sums.
template <int Rows, typename Lanes>
HWY_INLINE void store_sums(const Strip& strip, Vector (&sums)[Rows], int64_t rows, int64_t column, Lanes lanes) {
  const int64_t stride = strip.product->c_stride;
  const Destination to{strip.product->c, strip.first_row * stride + column, stride, column, rows};
  if (strip.depth.begin > 0) {
    RUSHLIGHT_UNROLL
    for (int r = 0; r < Rows; ++r) {
      if (r < rows) sums[r] = sums[r] + lanes.load(to.output + to.offset + r * stride);
    }
  }
  finish(*strip.epilogue, sums, to, lanes);
}

/// The last few columns of C. Every tile shares this code, which is long and seldom runs.
HWY_NOINLINE inline void store_ragged_sums(const Strip& strip, Vector (&sums)[kTileRows], int rows, int64_t column) {
  store_sums(strip, sums, rows, column, Part{strip.columns.end - column});
}

/// Covers the strip with tiles from `column` on, for as long as the last vector of a tile holds a column.
template <int Rows, int Vectors>
HWY_NOINLINE int64_t multiply_tiles(const Strip& strip, int64_t column) {
  for (; column + (Vectors - 1) * kLanes < strip.columns.end; column += Vectors * kLanes) {
    Tile<Rows, Vectors> tile;
    tile.accumulate(strip, column);
    RUSHLIGHT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      if (v + 1 < Vectors || column + Vectors * kLanes <= strip.columns.end) {
        store_sums(strip, tile.sums[v], Rows, column + v * kLanes, Whole());
      } else {
        Vector ragged[kTileRows];
        RUSHLIGHT_UNROLL
        for (int r = 0; r < kTileRows; ++r) ragged[r] = tile.sums[v][std::min(r, Rows - 1)];
        store_ragged_sums(strip, ragged, Rows, column + v * kLanes);
      }
    }
  }
  return column;
}

/// Starts with the widest tile that has a use, and leaves the rest of the columns to ever narrower ones.
template <int Rows, int Vectors = std::max(kSumsInFlight / Rows / kPanelVectors, 1) * kPanelVectors>
HWY_INLINE void multiply_strip(const Strip& strip, int64_t column) {
  column = multiply_tiles<Rows, Vectors>(strip, column);
  if constexpr (Vectors > 1) {
    constexpr int kNarrower = Vectors > kPanelVectors ? Vectors / 2 : Vectors - 1;
    if (column < strip.columns.end) multiply_strip<Rows, kNarrower>(strip, column);
  }
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
