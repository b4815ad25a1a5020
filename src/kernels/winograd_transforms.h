#pragma once

#include <cstdint>

#include "kernels/winograd_tiling.h"

namespace rush::kernels {

/// One matrix for each point of the transform, with a row for each tile. A vector's room follows the last row.
struct PointMatrices {
  float* values;
  int64_t point_stride;
  int64_t row_stride;
};

/// Transforms the filters of one panel. The panel of each point goes `point_stride` after the one before.
void transform_filters(const Tiling& tiling, const float* weights, Range filters, float* panel, int64_t point_stride);

/// `layer` is a position of the input along the outer axis, and may lie in the padding.
void transform_inputs(const Tiling& tiling, Range tiles, int64_t layer, const float* x, const PointMatrices& inputs);

/// `layer` is one of the output. The columns of `products` are its `channels`, in whole vectors.
void transform_outputs(const Tiling& tiling, Range tiles, int64_t layer, Range channels, const PointMatrices& products,
                       float* y, const Epilogue& epilogue);

// For the gradient of 3x3 filters, with tiles of 4x4 outputs.

/// The transpose of `transform_outputs`: takes the gradient of the outputs to the points.
void transform_gradients(const Tiling& tiling, Range tiles, Range channels, const float* g,
                         const PointMatrices& points);

/// The transpose of `transform_filters`, for one filter. `sums` has one row at each point, and `y` is `[tap, channel]`.
void transform_filter_gradient(const PointMatrices& sums, int64_t channels, float* y);

}  // namespace rush::kernels
