// Compressed weights on their way into float32 arithmetic. All of this runs on the calling thread.
#pragma once

#include "kernels/compressed.h"
#include "kernels/product.h"

namespace rush::kernels {

/// Writes some columns as `pack_panels` would. They begin at the edge of a panel.
void expand_columns(const CompressedMatrix& b, Range columns, float* packed);

/// The sums of a few panels. `a` is filled up with zeros to whole blocks.
void multiply_row(const float* a, const CompressedMatrix& b, Range panels, float* sums);

/// Gives a product's C from its sums, by its epilogue. Each row of them may be read up to a multiple of 16.
void finish_sums(const Product& product, const float* sums, int64_t stride);

}  // namespace rush::kernels
