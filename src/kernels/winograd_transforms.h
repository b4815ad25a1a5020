#pragma once

#include <cstdint>

#include "kernels/convolution.h"
#include "kernels/product.h"

namespace rush::kernels {

/// Outputs cut into square tiles, which are numbered along the lines and across the batch.
struct Tiling {
  ConvolutionShape shape;
  int64_t side;  ///< 2 or 4.
  int64_t rows;
  int64_t columns;

  int64_t count() const { return shape.batch * rows * columns; }
  int64_t points() const { return (side + 2) * (side + 2); }
};

/// One matrix for each point of the transform, with a row for each tile. Rows hold whole vectors.
struct PointMatrices {
  float* values;
  int64_t point_stride;
  int64_t row_stride;
};

/// Transforms the 3x3 filters of one panel. The panel of each point goes `point_stride` after the one before.
void transform_filters(const Tiling& tiling, const float* weights, Range filters, float* panel, int64_t point_stride);

void transform_inputs(const Tiling& tiling, Range tiles, const float* x, const PointMatrices& inputs);

/// The columns of `products` are the output's `channels`.
void transform_outputs(const Tiling& tiling, Range tiles, Range channels, const PointMatrices& products, float* y,
                       const Epilogue& epilogue);

}  // namespace rush::kernels
