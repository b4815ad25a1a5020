// The register tile is that of float32. As there, B is packed into panels and cut into blocks that stay in the
// second-level cache, and strips of A run across each block.

#include "kernels/matmul_float64.h"

#include <algorithm>

#include "base/cores.h"
#include "base/integers.h"
#include "base/parallel.h"
#include "base/watchdog.h"
#include "kernels/product.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul_float64.cpp"
#include <hwy/foreach_target.h>

#include "kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kWidth = kPanelVectors * kDoubleLanes;

/// Up to `kTileRows` rows of a block of C, and the parts of A and B that add to them.
struct WideStrip {
  float64::Matrix a;
  int64_t rows;
  int64_t depth;
  const double* panels;
  int64_t panel_stride;
  double* c;
  int64_t c_stride;
  bool adds;  ///< To what C holds, after a multiplication by `sign`.
  double sign;
};

/// Stores a tile that C's edges cut short.
HWY_NOINLINE void store_edge(const WideStrip& strip, const double* sums, double* c, int64_t columns) {
  const Doubles d;
  for (int64_t j = 0; j < columns; j += kDoubleLanes) {
    for (int64_t r = 0; r < strip.rows; ++r) {
      double* place = c + r * strip.c_stride + j;
      Wide sum = hn::Load(d, sums + r * kWidth + j);
      if (strip.adds) sum = hn::MulAdd(sum, hn::Set(d, strip.sign), load_up_to(columns - j, place));
      store_up_to(columns - j, sum, place);
    }
  }
}

/// One register tile for each panel that holds some of `columns`. Rows that the strip lacks repeat its last.
template <int Rows, int Vectors>
RUSHLIGHT_KEEP_ORDER void multiply_wide_tiles(const WideStrip& strip, Range columns) {
  const Doubles d;
  const double* rows[Rows];
  RUSHLIGHT_UNROLL
  for (int r = 0; r < Rows; ++r) rows[r] = strip.a.from(std::min<int64_t>(r, strip.rows - 1), 0).values;
  const int64_t a_step = strip.a.column_stride;
  const int64_t c_stride = strip.c_stride;
  for (int64_t column = columns.begin; column < columns.end; column += kWidth) {
    double* const c = strip.c + column;
    Wide sums[Rows][Vectors];
    RUSHLIGHT_UNROLL
    for (int r = 0; r < Rows; ++r) {
      prefetch(reinterpret_cast<uintptr_t>(c) + (r * c_stride + kWidth - 1) * sizeof(double));
      RUSHLIGHT_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::Zero(d);
    }
    const double* panel = strip.panels + column / kWidth * strip.panel_stride;
    const double* const end = panel + strip.depth * kWidth;
#pragma GCC unroll 2
    for (int64_t i = 0; panel != end; i += a_step, panel += kWidth) add_step(rows, i, panel, 0, sums);

    HWY_ALIGN double spare[Rows][kWidth];
    const bool is_whole = strip.rows == Rows && column + Vectors * kDoubleLanes <= columns.end;
    if (is_whole && strip.adds) {
      const Wide sign = hn::Set(d, strip.sign);
      RUSHLIGHT_UNROLL
      for (int r = 0; r < Rows; ++r) {
        RUSHLIGHT_UNROLL
        for (int v = 0; v < Vectors; ++v)
          sums[r][v] = hn::MulAdd(sums[r][v], sign, hn::LoadU(d, c + r * c_stride + v * kDoubleLanes));
      }
    }
    double* const to = is_whole ? c : spare[0];
    const int64_t stride = is_whole ? c_stride : kWidth;
    RUSHLIGHT_UNROLL
    for (int r = 0; r < Rows; ++r) {
      RUSHLIGHT_UNROLL
      for (int v = 0; v < Vectors; ++v) hn::StoreU(sums[r][v], d, to + r * stride + v * kDoubleLanes);
    }
    if (!is_whole) store_edge(strip, spare[0], c, std::min(kWidth, columns.end - column));
  }
}

void multiply_wide_strip(const WideStrip& strip, int64_t columns) {
  // A last panel that one vector covers takes a narrower tile.
  const int64_t wide = columns % kWidth <= kDoubleLanes ? columns / kWidth * kWidth : columns;
  if (wide > 0)
    (strip.rows > 2 ? multiply_wide_tiles<kTileRows, kPanelVectors> : multiply_wide_tiles<2, kPanelVectors>)(strip,
                                                                                                             {0, wide});
  if (wide < columns) multiply_wide_tiles<kTileRows, 1>(strip, {wide, columns});
}

/// Copies part of a matrix whose columns are consecutive values.
void copy_columns(float64::Matrix a, int64_t rows, int64_t columns, double* to, int64_t to_stride) {
  constexpr int64_t kAhead = 12;  // The hardware doesn't prefetch from one page to the next.
  for (int64_t j = 0; j < columns; ++j, to += to_stride) {
    const double* from = a.from(0, j).values;
    for (int64_t byte = 0; byte < rows * sizeof(double); byte += kCacheLine)
      prefetch(reinterpret_cast<uintptr_t>(from) + kAhead * a.column_stride * sizeof(double) + byte);
    for (int64_t i = 0; i < rows; i += kDoubleLanes) hn::Store(load_up_to(rows - i, from + i), Doubles(), to + i);
  }
}

}  // namespace

int64_t panel_width64() { return kWidth; }

/// Packs `B[k, n]` into panels that start `panel_stride` apart.
void pack64(const float64::Matrix& b, int64_t k, int64_t n, double* panels, int64_t panel_stride) {
  const Doubles d;
  // A few rows at a time, so that B is read in order whichever way it lies.
  const int64_t height = b.column_stride == 1 ? 8 : k;
  for (int64_t first = 0; first < k; first += height) {
    const int64_t rows = std::min(height, k - first);
    for (int64_t column = 0; column < n; column += kWidth) {
      const int64_t present = std::min(kWidth, n - column);
      const auto [from, row_stride, column_stride] = b.from(first, column);
      double* to = panels + column / kWidth * panel_stride + first * kWidth;
      for (int64_t row = 0; row < rows; ++row, to += kWidth) {
        const double* values = from + row * row_stride;
        RUSHLIGHT_UNROLL
        for (int64_t j = 0; j < kWidth; j += kDoubleLanes)
          hn::Store(column_stride == 1 && j < present ? load_up_to(present - j, values + j) : hn::Zero(d), d, to + j);
        for (int64_t j = 0; column_stride != 1 && j < present; ++j) to[j] = values[j * column_stride];
      }
    }
  }
}

/// A product whose B is one packed block. `adds` is as for a strip. If A is transposed, `copied_rows` of it at a time
/// go through `spare`: its columns may lie a power of two apart, and then a strip of it doesn't stay in any cache.
void multiply_block64(const float64::Product& product, const double* panels, int64_t panel_stride, bool adds,
                      int64_t copied_rows, double* spare) {
  const auto [m, n, k] = product.shape;
  const float64::Matrix& a = product.a;
  const bool copies = copied_rows > 0 && a.row_stride == 1 && a.column_stride > copied_rows && n > 2 * kWidth;
  WideStrip strip{a, 0, k, panels, panel_stride, nullptr, product.c_stride, adds, product.subtracts ? -1.0 : 1.0};
  for (int64_t row = 0; row < m; row += kTileRows) {
    if (copies && row % copied_rows == 0)
      copy_columns(a.from(row, 0), std::min(copied_rows, m - row), k, spare, copied_rows);
    strip.a = copies ? float64::Matrix{spare + row % copied_rows, 1, copied_rows} : a.from(row, 0);
    strip.rows = std::min<int64_t>(kTileRows, m - row);
    strip.c = product.c + row * product.c_stride;
    multiply_wide_strip(strip, n);
  }
}

/// For a B of one column, whose values are consecutive, as are those of A's rows.
void dot_rows64(const float64::Product& product, Range rows) {
  for (int64_t row = rows.begin; row < rows.end; row += 4) {
    const auto at = [&](int64_t r) { return product.a.from(std::min(row + r, rows.end - 1), 0).values; };
    double dots[4];
    four_dots({at(0), at(1), at(2), at(3)}, product.b.values, product.shape.k, dots);
    for (int64_t r = 0; r < std::min<int64_t>(4, rows.end - row); ++r) {
      double& place = product.c[(row + r) * product.c_stride];
      place = product.subtracts ? place - dots[r] : dots[r];
    }
  }
}

/// For a B of one column, where the values of A's columns are consecutive, as are those of C.
void add_columns64(const float64::Product& product, Range rows) {
  constexpr int kColumns = 8;  // As many streams as the hardware prefetches well.
  const Doubles d;
  const int64_t a_step = product.a.column_stride;
  for (int64_t first = 0; first < product.shape.k; first += kColumns) {
    if (first % 1024 == 0) checkpoint(1024 * rows.size());
    const int64_t count = std::min<int64_t>(kColumns, product.shape.k - first);
    const double* a = product.a.from(0, first).values;
    double factors[kColumns];
    for (int64_t p = 0; p < count; ++p)
      factors[p] = *product.b.from(first + p, 0).values * (product.subtracts ? -1 : 1);
    const bool adds = first > 0 || product.subtracts;
    int64_t i = rows.begin;
    for (; count == kColumns && i + kDoubleLanes <= rows.end; i += kDoubleLanes) {
      Wide sum = adds ? hn::LoadU(d, product.c + i) : hn::Zero(d);
      RUSHLIGHT_UNROLL
      for (int p = 0; p < kColumns; ++p)
        sum = hn::MulAdd(hn::Set(d, factors[p]), hn::LoadU(d, a + p * a_step + i), sum);
      hn::StoreU(sum, d, product.c + i);
    }
    for (; i < rows.end; i += kDoubleLanes) {
      Wide sum = adds ? load_up_to(rows.end - i, product.c + i) : hn::Zero(d);
      for (int64_t p = 0; p < count; ++p)
        sum = hn::MulAdd(hn::Set(d, factors[p]), load_up_to(rows.end - i, a + p * a_step + i), sum);
      store_up_to(rows.end - i, sum, product.c + i);
    }
  }
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(panel_width64);
HWY_EXPORT(pack64);
HWY_EXPORT(multiply_block64);
HWY_EXPORT(dot_rows64);
HWY_EXPORT(add_columns64);

namespace float64 {
namespace {

// A strip of A this deep takes 6 KB, and stays in the first-level cache while the panels stream past it. A deeper one
// would mean narrower blocks, and so more passes over A.
constexpr int64_t kDepth = 128;
// Fetching or packing a block costs little beside a band of rows this tall.
constexpr int64_t kBandRows = 96 * kTileRows;
// Whole strips, and whole cache lines.
constexpr int64_t kCopiedRows = 4 * kTileRows;

/// At the full depth, a block of B this wide takes 3/8 of a core's cache. A shallower one is wider.
int64_t widest_block() {
  constexpr int64_t kWholePanels = 32;  // On every instruction set.
  return round_up(core_cache_size() * 3 / 8 / kDepth / static_cast<int64_t>(sizeof(double)), kWholePanels);
}

/// Takes B from `packed` if that isn't null, and otherwise packs each block in `scratch`.
void multiply_in_blocks(const Product& product, const double* packed, double* scratch) {
  const MatmulShape& shape = product.shape;
  if (shape.m == 0 || shape.n == 0) return;
  if (shape.k == 0) {
    for (int64_t row = 0; row < shape.m && !product.subtracts; ++row)
      std::fill_n(product.c + row * product.c_stride, shape.n, 0.0);
    return;
  }
  constexpr double kLeastTaskWork = 1 << 16;  // In multiply-adds: about 3 microseconds.
  const int64_t panel_width = HWY_DYNAMIC_DISPATCH(panel_width64)();
  const int64_t step = ceil_div(shape.k, ceil_div(shape.k, kDepth));
  const int64_t width = kDepth / step * widest_block();
  const double work = static_cast<double>(shape.m) * shape.n * shape.k;
  const auto threads = static_cast<int64_t>(std::clamp<double>(work / kLeastTaskWork, 1, thread_count()));
  int64_t bands = std::max(ceil_div(shape.m, kBandRows),
                           std::min(shape.m / kTileRows, ceil_div(threads, ceil_div(shape.n, width))));
  const int64_t blocks =
      std::max(ceil_div(shape.n, width), std::min(ceil_div(shape.n, panel_width), ceil_div(threads, bands)));
  // Equal tasks that don't go evenly into the threads would leave some of those idle at the end.
  if (bands * blocks < 8 * threads && bands * blocks % threads != 0 && shape.m >= 4 * kTileRows * threads)
    bands = round_up(bands, threads);

  const auto run = [&](int64_t task, int worker) {
    const Range rows = share(shape.m, kTileRows, bands, task / blocks);
    const Range columns = share(shape.n, panel_width, blocks, task % blocks);
    for (int64_t done = 0; done < shape.k; done += step) {
      const int64_t depth = std::min(step, shape.k - done);
      checkpoint(rows.size() * columns.size() * depth);
      const Product block{{rows.size(), columns.size(), depth},
                          product.a.from(rows.begin, done),
                          {},
                          product.c + rows.begin * product.c_stride + columns.begin,
                          product.c_stride,
                          product.subtracts};
      const bool adds = done > 0 || product.subtracts;
      if (packed != nullptr) {
        const double* panels = packed + columns.begin * shape.k + done * panel_width;
        HWY_DYNAMIC_DISPATCH(multiply_block64)(block, panels, shape.k * panel_width, adds, 0, nullptr);
        continue;
      }
      double* spare = scratch + worker * product_scratch_size(shape);
      double* panels = spare + depth * kCopiedRows;
      const Matrix b = product.b.from(done, columns.begin);
      HWY_DYNAMIC_DISPATCH(pack64)(b, depth, columns.size(), panels, depth * panel_width);
      HWY_DYNAMIC_DISPATCH(multiply_block64)(block, panels, depth * panel_width, adds, kCopiedRows, spare);
    }
  };
  if (threads > 1) return parallel_tasks(bands * blocks, run);
  for (int64_t task = 0; task < bands * blocks; ++task) run(task, 0);
}

/// For a B of one column. Returns false if the strides suit neither kernel.
bool multiply_by_vector(const Product& product) {
  constexpr int64_t kShortestRun = 8;
  const MatmulShape& shape = product.shape;
  const bool by_rows = shape.k >= kShortestRun && product.a.column_stride == 1 && product.b.row_stride == 1;
  const bool by_columns = shape.m >= kShortestRun && product.a.row_stride == 1 && product.c_stride == 1;
  if (shape.k == 0 || (!by_rows && !by_columns)) return false;
  const auto kernel = by_rows ? HWY_DYNAMIC_DISPATCH(dot_rows64) : HWY_DYNAMIC_DISPATCH(add_columns64);
  const int64_t unit = by_rows ? 4 : 256;  // A thread that took short pieces of the columns would wait for each.
  parallel_for(ceil_div(shape.m, unit), std::min(unit, shape.m) * shape.k,
               [&](int64_t begin, int64_t end) { kernel(product, {begin * unit, std::min(end * unit, shape.m)}); });
  return true;
}

}  // namespace

int64_t packed_matrix_size(int64_t k, int64_t n) { return k * round_up(n, HWY_DYNAMIC_DISPATCH(panel_width64)()); }

void pack_matrix(const double* b, int64_t row_stride, int64_t column_stride, int64_t k, int64_t n, double* packed) {
  if (k == 0) return;
  const int64_t width = HWY_DYNAMIC_DISPATCH(panel_width64)();
  parallel_for(ceil_div(n, width), k * width, [&](int64_t begin, int64_t end) {
    const Matrix part = Matrix{b, row_stride, column_stride}.from(0, begin * width);
    const int64_t columns = std::min(end * width, n) - begin * width;
    HWY_DYNAMIC_DISPATCH(pack64)(part, k, columns, packed + begin * width * k, k * width);
  });
}

void matmul(const MatmulShape& shape, const double* a, int64_t a_stride, const double* packed_b, double* c) {
  multiply_in_blocks({shape, {a, a_stride}, {}, c, shape.n}, packed_b, nullptr);
}

int64_t product_scratch_size(const MatmulShape& shape) {
  const int64_t depth = std::min(shape.k, kDepth);
  return depth * kCopiedRows + round_up(std::min(packed_matrix_size(depth, shape.n), kDepth * widest_block()), 8);
}

void multiply(const Product& product, double* scratch) {
  const auto& [shape, a, b, c, c_stride, subtracts] = product;
  if (shape.n == 1 && multiply_by_vector(product)) return;
  if (shape.m == 1 && multiply_by_vector({{shape.n, 1, shape.k}, b.transposed(), a.transposed(), c, 1, subtracts}))
    return;
  multiply_in_blocks(product, nullptr, scratch);
}

}  // namespace float64
}  // namespace rush::kernels
#endif
