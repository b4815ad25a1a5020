#pragma once

#include "base/function_ref.h"
#include "ops/aten/nn/windows.h"
#include "rushlight/core/tensor.h"

// Every convolution, in terms of the plain 1-d and 2-d ones that have kernels, or else of matrix products. The input
// has a batch, and the channels and groups have been checked. A plan rearranges a constant weight only once.

namespace rush::ops {

/// A convolution's input with one dimension fewer: the window's outputs join the batch, and its taps the channels.
Tensor without_first_axis(const Tensor& x, const kernels::Window& window);

Tensor plain_convolution(const Tensor& x, const Tensor& weight, const Tensor& bias, const Sliding& sliding,
                         int64_t groups);

Tensor transposed_convolution(const Tensor& x, const Tensor& weight, const Tensor& bias, const Sliding& sliding,
                              const Dims& output_padding, int64_t groups);

using PlainConvolution = FunctionRef<Tensor(const Tensor&, const Tensor&, const Tensor&, const Sliding&, int64_t)>;

/// The same in terms of `plain`, which takes what `plain_convolution` does.
Tensor transposed_convolution(const Tensor& x, const Tensor& weight, const Tensor& bias, const Sliding& sliding,
                              const Dims& output_padding, int64_t groups, PlainConvolution plain);

}  // namespace rush::ops
