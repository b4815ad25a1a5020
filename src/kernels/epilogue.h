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
};

}  // namespace rush::kernels
