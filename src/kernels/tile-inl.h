// The register tile: a few rows of A times one or more panels of B.
#if defined(RUSHLIGHT_KERNELS_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUSHLIGHT_KERNELS_TILE_INL_H
#undef RUSHLIGHT_KERNELS_TILE_INL_H
#else
#define RUSHLIGHT_KERNELS_TILE_INL_H
#endif

#include <algorithm>
#include <cstring>

#include "kernels/epilogue-inl.h"
#include "kernels/lanes-inl.h"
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

/// Adds one step of the depth, in float32 or float64. More than `kPanelVectors` vectors span several panels.
template <typename T, int Rows, int Vectors>
HWY_INLINE void add_step(const T* const (&rows)[Rows], int64_t i, const T* b, int64_t panel_size,
                         VectorOf<T> (&sums)[Rows][Vectors]) {
  const hn::ScalableTag<T> d;
  VectorOf<T> weights[Vectors];
  RUSHLIGHT_UNROLL
  for (int v = 0; v < Vectors; ++v)
    weights[v] = hn::LoadU(d, b + v / kPanelVectors * panel_size + v % kPanelVectors * kLanesOf<T>);
  RUSHLIGHT_UNROLL
  for (int r = 0; r < Rows; ++r) {
    const VectorOf<T> value = hn::Set(d, rows[r][i]);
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

/// Adds the whole depth of the panel at `b`.
template <int Rows, int Vectors>
HWY_INLINE void accumulate_plainly(const Strip& strip, const float* const (&rows)[Rows], const float* b,
                                   Vector (&sums)[Rows][Vectors]) {
  const int64_t* run = strip.first_run;
  const float* const panel_end = b + strip.k * Vectors * kLanes;
  do {
    int64_t i = *run++;
    const int64_t end = i + strip.run_length;
    do {
      add_step(rows, i, b, 0, sums);
      b += Vectors * kLanes;
    } while (++i < end);
  } while (b < panel_end);
}

/// `multiply_tiles` for the whole panels of a plain strip with no lookahead. Without the bookkeeping, short tiles run
/// up to a tenth faster.
template <int Rows>
RUSHLIGHT_KEEP_ORDER int64_t multiply_plain_tiles(const Strip& strip, int64_t column) {
  const float* rows[Rows];
  RUSHLIGHT_UNROLL
  for (int r = 0; r < Rows; ++r) rows[r] = strip.rows[r];
  for (; column + kPanelWidth <= strip.columns.end; column += kPanelWidth) {
    Vector sums[Rows][kPanelVectors];
    strip.finisher.start(sums, column, Whole());
    accumulate_plainly(strip, rows, strip.packed_b + column * strip.k, sums);
    strip.finisher.store(sums, {strip.offset + column, strip.c_stride, column, Rows}, Whole());
  }
  return column;
}

#if HWY_TARGET != HWY_SCALAR
/// The sums of a tile that is one vector wide, whose runs have an even length. Alone, a step of it would take more
/// loads than multiply-adds. So each broadcast takes two steps of A, and the even and odd steps are summed in lanes
/// side by side.
HWY_INLINE void accumulate_in_pairs(const Strip& strip, const float* const (&rows)[kTileRows], const float* b,
                                    Vector (&sums)[kTileRows][1]) {
  const Floats d;
  Vector lower[kTileRows];
  Vector upper[kTileRows];
  RUSHLIGHT_UNROLL
  for (int r = 0; r < kTileRows; ++r) lower[r] = upper[r] = zeros();
  const float* const panel_end = b + strip.k * kLanes;
  const int64_t* run = strip.first_run;
  do {
    int64_t i = *run++;
    const int64_t end = i + strip.run_length;
    do {
      const Vector low = hn::InterleaveLower(d, load(b), load(b + kLanes));
      const Vector high = hn::InterleaveUpper(d, load(b), load(b + kLanes));
      RUSHLIGHT_UNROLL
      for (int r = 0; r < kTileRows; ++r) {
        double bits = 0;
        std::memcpy(&bits, rows[r] + i, sizeof(bits));
        const Vector pair = hn::BitCast(d, hn::Set(hn::Repartition<double, Floats>(), bits));
        lower[r] = hn::MulAdd(pair, low, lower[r]);
        upper[r] = hn::MulAdd(pair, high, upper[r]);
      }
      b += 2 * kLanes;
    } while ((i += 2) < end);
  } while (b < panel_end);
  RUSHLIGHT_UNROLL
  for (int r = 0; r < kTileRows; ++r) {
    const Vector first = hn::InterleaveLower(d, lower[r], upper[r]);
    const Vector second = hn::InterleaveUpper(d, lower[r], upper[r]);
    sums[r][0] = sums[r][0] + (hn::InterleaveLower(d, first, second) + hn::InterleaveUpper(d, first, second));
  }
}
#endif

#if HWY_TARGET == HWY_AVX3
/// The same for half a vector, and runs that are a multiple of four. Each column has four lanes, so none is idle.
HWY_INLINE void accumulate_in_fours(const Strip& strip, const float* const (&rows)[kTileRows], const float* b,
                                    Vector (&sums)[kTileRows][1]) {
  const Floats d;
  const __m512i first_columns = _mm512_setr_epi32(0, 8, 16, 24, 1, 9, 17, 25, 2, 10, 18, 26, 3, 11, 19, 27);
  const __m512i last_columns = _mm512_add_epi32(first_columns, _mm512_set1_epi32(4));
  Vector lower[kTileRows];
  Vector upper[kTileRows];
  RUSHLIGHT_UNROLL
  for (int r = 0; r < kTileRows; ++r) lower[r] = upper[r] = zeros();
  const float* const panel_end = b + strip.k * kLanes;
  const int64_t* run = strip.first_run;
  do {
    int64_t i = *run++;
    const int64_t end = i + strip.run_length;
    do {
      const Vector early = hn::ConcatLowerLower(d, load(b + kLanes), load(b));
      const Vector late = hn::ConcatLowerLower(d, load(b + 3 * kLanes), load(b + 2 * kLanes));
      const Vector low{_mm512_permutex2var_ps(early.raw, first_columns, late.raw)};
      const Vector high{_mm512_permutex2var_ps(early.raw, last_columns, late.raw)};
      RUSHLIGHT_UNROLL
      for (int r = 0; r < kTileRows; ++r) {
        const Vector four = hn::LoadDup128(d, rows[r] + i);
        lower[r] = hn::MulAdd(four, low, lower[r]);
        upper[r] = hn::MulAdd(four, high, upper[r]);
      }
      b += 4 * kLanes;
    } while ((i += 4) < end);
  } while (b < panel_end);
  RUSHLIGHT_UNROLL
  for (int r = 0; r < kTileRows; ++r) {
    const Vector pairs = hn::ConcatEven(d, upper[r], lower[r]) + hn::ConcatOdd(d, upper[r], lower[r]);
    sums[r][0] = sums[r][0] + (hn::ConcatEven(d, pairs, pairs) + hn::ConcatOdd(d, pairs, pairs));
  }
}
#endif

/// Covers `count` rows with tiles that lie one below the other in the panel at `column`, and take the whole depth.
/// `rows` is filled up to whole tiles. The strip has the place of the first row.
template <int Vectors, int StepsAtOnce = 1, typename Lanes>
RUSHLIGHT_KEEP_ORDER void multiply_column(const Strip& strip, const float* const* rows, int64_t count, int64_t column,
                                          Lanes lanes) {
  const float* const panel = strip.packed_b + column * strip.k;
  for (int64_t offset = strip.offset + column; count > 0; count -= kTileRows, offset += kTileRows * strip.c_stride) {
    const float* tile_rows[kTileRows];
    RUSHLIGHT_UNROLL
    for (int r = 0; r < kTileRows; ++r) tile_rows[r] = rows[r];
    rows += kTileRows;
    Vector sums[kTileRows][Vectors];
    strip.finisher.start(sums, column, lanes);
    if constexpr (StepsAtOnce == 4) {
      accumulate_in_fours(strip, tile_rows, panel, sums);
    } else if constexpr (StepsAtOnce == 2) {
      accumulate_in_pairs(strip, tile_rows, panel, sums);
    } else {
      accumulate_plainly(strip, tile_rows, panel, sums);
    }
    strip.finisher.store(sums, {offset, strip.c_stride, column, count}, lanes);
  }
}

/// The same for a panel of any width.
template <int Vectors = kPanelVectors>
HWY_INLINE void multiply_column(const Strip& strip, const float* const* rows, int64_t count, int64_t column) {
  const int64_t last = strip.columns.end - column - (Vectors - 1) * kLanes;
  if constexpr (Vectors == 1 && kLanes > 1) {
    constexpr int64_t kLeastPairedDepth = 16;
    if constexpr (kLanes == 16) {
      if (last <= kLanes / 2 && strip.run_length % 4 == 0 && strip.k >= kLeastPairedDepth)
        return multiply_column<Vectors, 4>(strip, rows, count, column, Part{last});
    }
    if (strip.run_length % 2 == 0 && strip.k >= kLeastPairedDepth) {
      return last >= kLanes ? multiply_column<Vectors, 2>(strip, rows, count, column, Whole())
                            : multiply_column<Vectors, 2>(strip, rows, count, column, Part{last});
    }
  }
  if (last >= kLanes) return multiply_column<Vectors>(strip, rows, count, column, Whole());
  if (last > 0) return multiply_column<Vectors>(strip, rows, count, column, Part{last});
  if constexpr (Vectors > 1) multiply_column<Vectors - 1>(strip, rows, count, column);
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
