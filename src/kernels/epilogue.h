#pragma once

#include "kernels/pointwise.h"

namespace rush::kernels {

/// What a product does to each sum before storing it: `activation(sum * scale + bias + residual)`.
/// Any pointer may be null.
struct Epilogue {
  const float* scale = nullptr;     ///< One value for each output column or channel.
  const float* bias = nullptr;      ///< Likewise.
  const float* residual = nullptr;  ///< Laid out like the output.
  Activation activation;

  /// The same for a part of the output, which begins in `column` and at `offset`.
  Epilogue from(int64_t column, int64_t offset) const {
    const auto moved = [](const float* values, int64_t by) { return values != nullptr ? values + by : nullptr; };
    return {moved(scale, column), moved(bias, column), moved(residual, offset), activation};
  }
};

}  // namespace rush::kernels
