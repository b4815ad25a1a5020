#pragma once

#include <cstdint>
#include <span>

#include "kernels/epilogue.h"
#include "kernels/matmul.h"

namespace rush::kernels {

/// The rows of a register tile, on every instruction set.
constexpr int kTileRows = 6;

/// A packed matrix is a series of panels, each `width` columns wide and stored row by row. The last panel is only
/// as wide as it needs to be, in whole vectors of `lanes`, and is filled up with zeros.
struct PanelLayout {
  int64_t lanes;
  int64_t width;
};

PanelLayout panel_layout();

/// `pack_matrix`, on the calling thread.
void pack_panels(const Matrix& b, int64_t k, int64_t n, float* packed);

/// The left operand of a product, read in place. Its rows start at the pixels of a batch of images, and each is a
/// series of equally long runs of consecutive values. A plain matrix is one endless line of pixels with one run each.
struct Patches {
  static constexpr int64_t kOneRun[] = {0};

  const float* values;
  int64_t pixel_stride;
  int64_t width = INT64_MAX;
  int64_t line_stride = 0;
  int64_t height = 1;
  int64_t image_stride = 0;
  std::span<const int64_t> runs = kOneRun;  ///< Where each run starts, counted from the pixel.
};

/// `C = epilogue(A B)`: what matmul, attention and every convolution but the depthwise one come down to.
struct Product {
  MatmulShape shape;
  Patches a;
  const float* packed_b;
  float* c;
  int64_t c_stride;
  Epilogue epilogue;
  const float* next_b = nullptr;    ///< The `packed_b` of a like product that follows, to prefetch.
  int64_t depth_limit = INT64_MAX;  ///< Leaves out the columns of A and the rows of B from here on.
  /// Takes the blocks of columns last to first. Used on every other one of many thin products with the same large B, it
  /// starts with what is still in the cache.
  bool backwards = false;
  bool c_is_cached = false;  ///< C was in use a moment ago, so prefetching it would only cost time.
};

struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

/// Piece `index` of `[0, count)`, cut at multiples of `step` into `pieces` of nearly equal size.
Range share(int64_t count, int64_t step, int64_t pieces, int64_t index);

/// Computes part of C on the calling thread. `columns` begins at the edge of a panel and ends at one, or at the end.
void multiply(const Product& product, Range rows, Range columns);
inline void multiply(const Product& product) { multiply(product, {0, product.shape.m}, {0, product.shape.n}); }

/// Computes all of C on the context's threads.
void multiply_in_parallel(const Product& product);

}  // namespace rush::kernels
