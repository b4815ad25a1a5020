#pragma once

#include <string_view>
#include <utility>

#include "rushlight/core/tensor.h"

// What the norms share.

namespace rush::ops {

/// A mean and a biased variance, in a compute dtype.
struct Moments {
  Tensor mean;
  Tensor variance;
};

/// Over `dims`, which the results keep with size 1.
Moments moments(const Tensor& x, const Dims& dims);

/// Throws unless a weight, bias or statistic is absent, or has these sizes and either the input's dtype or, for a
/// half-precision input, float32.
void check_norm_parameter(const Tensor& input, const Tensor& parameter, const Dims& sizes, std::string_view name);

/// The mean and the reciprocal standard deviation, which the `native_` norms also return.
std::pair<Tensor, Tensor> saved_statistics(const Moments& moments, double epsilon, const Dims& sizes, DType dtype);

/// `x * scale + shift`, with one factor and one term for each channel. Either may be absent.
Tensor scale_channels(const Tensor& x, const Tensor& scale, const Tensor& shift);

/// Standardises each group of channels in each sample, and then scales the channels. Either parameter may be undefined.
Tensor normalize_groups(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias, double epsilon);

}  // namespace rush::ops
