// How each scheme rounds a weight, whose elements must be finite.
#pragma once

#include <vector>

#include "quantize/stored_weight.h"

namespace rush::quantization {

StoredWeight round_to_halves(const Tensor& weight, DType dtype);

/// To 8 bits, with a scale for each slice along the `leading` dimensions. Such a weight is expanded before it is used.
StoredWeight round_rows(const Tensor& weight, int64_t leading);

/// A linear layer's matrix to 8 bits or to 4, with a scale for each block of 32 inputs.
StoredWeight round_blocks(const Tensor& weight, bool is_transposed, bool to_nibbles);

/// What a convolution's input spanned during calibration, for each channel. Zero is always in the range.
struct InputRanges {
  std::vector<float> least;
  std::vector<float> most;
  std::vector<double> sums;
  int64_t count = 0;  ///< Of the terms in each sum.
};

/// A convolution's filters to 8 bits, with a grid for its input.
StoredWeight round_filters(const Tensor& weight, const InputRanges& input);

}  // namespace rush::quantization
