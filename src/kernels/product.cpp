// Cuts a product into blocks of B that stay in the second-level cache, and runs strips of A across each of them.

#include "kernels/product.h"

#include <algorithm>

#include "base/cores.h"
#include "base/integers.h"
#include "base/watchdog.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/product.cpp"
#include <hwy/foreach_target.h>

#include "kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

/// The floats in a block of B. The next block arrives while this one is in use, and A and C pass through the same
/// cache.
int64_t block_size() { return core_cache_size() / 4 / sizeof(float); }

// Each block of B takes a pass over A and C. A band of them this tall is still in some cache for the next pass.
constexpr int64_t kBandRows = 64 * kTileRows;

// An A of more than 4 MB is likely to come from main memory.
constexpr int64_t kLargestCachedA = 1 << 20;

// The next block is prefetched during this many strips: slowly enough for main memory to keep up, and no more slowly,
// because the loop that prefetches is the slower one.
constexpr int64_t kPrefetchingStrips = 6;

// Rows of C this narrow are written so nearly in order that the processor fetches ahead by itself.
constexpr int64_t kWidestStream = 32;

// Below this depth, what comes before and after a tile's loop matters, and its stores have no time to miss the cache.
constexpr int64_t kShortDepth = 128;

constexpr int64_t kStripsPerCheckpoint = 256;

constexpr int64_t kFloatBytes = sizeof(float);

/// Walks over the starts of A's rows without dividing.
class RowCursor {
 public:
  RowCursor(const Patches& a, int64_t row) : a_(a), x_(row) {
    if (row < a.width) return;
    x_ = row % a.width;
    y_ = row / a.width % a.height;
    line_ = row / a.width / a.height * a.image_stride + y_ * a.line_stride;
  }

  /// Where the next row would start, even if there is none.
  uintptr_t peek() const {
    return reinterpret_cast<uintptr_t>(a_.values) + (line_ + x_ * a_.pixel_stride) * sizeof(float);
  }

  const float* next() {
    const float* row = a_.values + line_ + x_ * a_.pixel_stride;
    if (++x_ == a_.width) {
      x_ = 0;
      line_ += a_.line_stride;
      if (++y_ == a_.height) {
        y_ = 0;
        line_ += a_.image_stride - a_.height * a_.line_stride;
      }
    }
    return row;
  }

  /// The same for `count` rows.
  void next(const float** starts, int64_t count) {
    for (const float** end = starts + count; starts < end;) {
      const int64_t run = std::min(end - starts, a_.width - x_);
      const int64_t step = a_.pixel_stride;
      const float* first = a_.values + line_ + x_ * step;
      for (int64_t i = 0; i < run; ++i) *starts++ = first + i * step;
      x_ += run - 1;
      next();
    }
  }

 private:
  const Patches& a_;
  int64_t x_;
  int64_t y_ = 0;
  int64_t line_ = 0;
};

template <int Rows = kTileRows>
HWY_INLINE void multiply_rows(const Strip& strip, int64_t rows) {
  if (rows == Rows) return multiply_strip<Rows>(strip, strip.columns.begin);
  if constexpr (Rows > 1) multiply_rows<Rows - 1>(strip, rows);
}

const float* block_start(const Product& product, int64_t depth, int64_t column) {
  return product.packed_b + column * product.shape.k + depth * kPanelWidth;
}

/// Blocks are made equally wide, since each prefetches only as much of the next as it reads itself.
int64_t block_width(int64_t columns, int64_t depth) {
  if (columns * depth <= block_size()) return columns;
  const int64_t panels = ceil_div(columns, kPanelWidth);
  const int64_t blocks = ceil_div(panels, std::max<int64_t>(block_size() / (depth * kPanelWidth), 1));
  return ceil_div(panels, blocks) * kPanelWidth;
}

/// One block of B, and what goes with it.
struct Block {
  Range depth;
  Range columns;
  Range completed;    ///< The columns of C that are activated after it. In long rows, that costs less.
  const float* next;  ///< The block that follows, or null.
};

/// Covers the next block in the course of some strips.
Lookahead block_lookahead(const Product& product, const Block& block, int64_t strips) {
  return {reinterpret_cast<uintptr_t>(block.next), product.shape.k * kFloatBytes,
          std::min(ceil_div(kPanelWidth * kFloatBytes, strips), kCacheLine)};
}

/// Covers a strip's rows of A, if they lie together and this block is the first to read them. It lacks its start.
Lookahead row_lookahead(const Product& product, const Block& block) {
  const int64_t stride = product.a.pixel_stride;
  if (block.columns.begin > 0 || block.depth.begin > 0 || product.a.runs.size() > 1) return {};
  if (stride > 2 * block.depth.size() || product.shape.m * stride <= kLargestCachedA) return {};
  const int64_t per_column = ceil_div(kTileRows * stride * kFloatBytes, block.columns.size());
  return {0, per_column, ceil_div(per_column * std::min(kPanelWidth, block.columns.size()), block.depth.size())};
}

/// What all strips of a block have in common.
HWY_INLINE Strip common_strip(const Product& product, Range depth, Range columns) {
  const bool last = depth.end == std::min(product.shape.k, product.depth_limit);
  Strip strip{{last ? product.epilogue : Epilogue{}, product.c},
              product.packed_b,
              product.shape.k,
              product.c_stride,
              depth,
              columns};
  const bool is_short = depth.size() < kShortDepth;
  if (is_short && product.shape.n % kLanes == 0) strip.finisher.start_with_bias();
  const bool waits_for_c = is_short || depth.begin > 0 || product.epilogue.residual != nullptr;
  strip.prefetches_c = waits_for_c && !product.c_is_cached && product.c_stride > kWidestStream;
  strip.is_plain = !strip.prefetches_c && depth.size() == product.shape.k && depth.size() > 0;
  strip.run_length = product.shape.k / std::ssize(product.a.runs);
  strip.first_run = product.a.runs.data();
  if (depth.begin > 0) {
    strip.first_run += depth.begin / strip.run_length;
    strip.skipped = depth.begin % strip.run_length;
  }
  return strip;
}

/// Multiplies by one block of B. Meanwhile the first strips prefetch the next block, and the others the rows to come.
void multiply_block(const Product& product, Range rows, const Block& block) {
  const auto& [depth, columns, completed, next] = block;
  Strip strip = common_strip(product, depth, columns);
  const int64_t strips = ceil_div(rows.size(), kTileRows);
  const int64_t prefetching = next != nullptr && strips > 1 ? std::min(strips, kPrefetchingStrips) : 0;
  if (prefetching > 0) strip.lookahead = block_lookahead(product, block, prefetching);

  // The strips are equally tall, give or take a row: a last one of one or two rows would wait on its own sums.
  const int64_t height = rows.size() / strips;
  const int64_t taller = rows.size() % strips;
  RowCursor cursor(product.a, rows.begin);
  strip.offset = rows.begin * product.c_stride;
  for (int64_t index = 0; index < strips; ++index) {
    const int64_t count = height + (index < taller ? 1 : 0);
    if (index % kStripsPerCheckpoint == 0) {
      checkpoint(std::min(strips, kStripsPerCheckpoint) * count * depth.size() * columns.size());
    }
    for (int r = 0; r < count; ++r) strip.rows[r] = cursor.next();
    if (index == prefetching) strip.lookahead = row_lookahead(product, block);
    if (index >= prefetching) strip.lookahead.start = cursor.peek();
    multiply_rows(strip, count);
    if (completed.size() > 0) {
      strip.finisher.activate(strip.offset + completed.begin, count, completed.size(), product.c_stride);
    }
    strip.offset += count * product.c_stride;
    strip.lookahead.start += depth.size() * strip.lookahead.step;
  }
}

/// Runs the rows across every block. `following` is the block that will be wanted after those.
void multiply_band(const Product& product, Range rows, Range columns, const float* following) {
  const int64_t k = std::min(product.shape.k, product.depth_limit);
  // A block is as deep as one panel allows: long rows of A stream well, and partial sums needn't go through C.
  const int64_t deepest = block_size() / kPanelWidth;
  // Partial sums wait in C, which they can't do if C still holds the residual.
  const bool whole_depth = k <= deepest || product.epilogue.residual == product.c;
  const int64_t depth = whole_depth ? k : ceil_div(k, ceil_div(k, deepest));
  if (product.backwards && rows.size() <= kTileRows && k > 0) {
    const int64_t step = round_up(ceil_div(block_size() / 2, k), 4 * kPanelWidth);
    for (int64_t block = ceil_div(columns.size(), step) - 1; block >= 0; --block) {
      const int64_t column = columns.begin + block * step;
      const Range across{column, std::min(column + step, columns.end)};
      multiply_block(product, rows, {{0, k}, across, across, nullptr});
    }
    return;
  }
  // A single strip reads B only once, so there is nothing to keep in the cache.
  const int64_t width = rows.size() <= kTileRows ? columns.size() : block_width(columns.size(), depth);

  for (int64_t column = columns.begin; column < columns.end; column += width) {
    const Range across{column, std::min(column + width, columns.end)};
    Range down{0, depth};
    for (; down.end < k; down = {down.end, std::min(down.end + depth, k)}) {
      multiply_block(product, rows, {down, across, {}, block_start(product, down.end, column)});
    }
    if (across.end == columns.end) return multiply_block(product, rows, {down, across, columns, following});
    multiply_block(product, rows, {down, across, {}, block_start(product, 0, across.end)});
  }
}

/// With a small B, a strip is over so soon that starting it would take much of the time. So tiles go down a band of
/// rows, one panel after the other, and the band is activated at once.
void multiply_thin(const Product& product, Range rows, Range columns) {
  constexpr int64_t kRows = 8 * kTileRows;
  Strip strip = common_strip(product, {0, product.shape.k}, columns);
  RowCursor cursor(product.a, rows.begin);
  const float* starts[kRows];
  for (int64_t row = rows.begin; row < rows.end; row += kRows) {
    const int64_t count = std::min(kRows, rows.end - row);
    checkpoint(count * product.shape.k * columns.size());
    cursor.next(starts, count);
    std::fill(starts + count, starts + round_up(count, kTileRows), starts[0]);
    strip.offset = row * product.c_stride;
    for (int64_t column = columns.begin; column < columns.end; column += kPanelWidth)
      multiply_column(strip, starts, count, column);
    strip.finisher.activate(strip.offset + columns.begin, count, columns.size(), product.c_stride);
  }
}

bool is_thin(const Product& product, Range rows, Range columns) {
  constexpr int64_t kMostWeights = 8192;  // They fill the first-level cache.
  constexpr int64_t kMostColumns = 128;
  const int64_t k = product.shape.k;
  return rows.size() >= 4 * kTileRows && columns.size() <= kMostColumns && k * columns.size() <= kMostWeights &&
         k > 0 && product.depth_limit >= k;
}

}  // namespace

void multiply(const Product& product, Range rows, Range columns) {
  if (rows.size() == 0 || columns.size() == 0) return;
  if (is_thin(product, rows, columns)) return multiply_thin(product, rows, columns);
  const bool has_blocks = product.shape.k * columns.size() > block_size();
  for (; has_blocks && rows.size() >= 2 * kBandRows; rows.begin += kBandRows) {
    multiply_band(product, {rows.begin, rows.begin + kBandRows}, columns, block_start(product, 0, columns.begin));
  }
  multiply_band(product, rows, columns, product.next_b);
}

PanelLayout panel_layout() { return {kLanes, kPanelWidth}; }

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(multiply);
HWY_EXPORT(panel_layout);

void multiply(const Product& product, Range rows, Range columns) {
  HWY_DYNAMIC_DISPATCH(multiply)(product, rows, columns);
}

PanelLayout panel_layout() { return HWY_DYNAMIC_DISPATCH(panel_layout)(); }

}  // namespace rush::kernels
#endif
