#pragma once

#include "rushlight/libtorch/nn/options.h"

// Starting values for weights, and what acts on the gradients of many. None of it is recorded for gradients.

namespace rush::libtorch::nn {
namespace init {

using FanModeType = std::variant<enumtype::kFanIn, enumtype::kFanOut>;
using NonlinearityType = std::variant<enumtype::kLinear, enumtype::kConv1D, enumtype::kConv2D, enumtype::kConv3D,
                                      enumtype::kSigmoid, enumtype::kTanh, enumtype::kReLU, enumtype::kLeakyReLU>;

double calculate_gain(NonlinearityType nonlinearity, double slope = 0.01);
std::tuple<int64_t, int64_t> _calculate_fan_in_and_fan_out(const Tensor& weight);

Tensor constant_(const Tensor& x, const Scalar& value);
inline Tensor zeros_(const Tensor& x) { return constant_(x, 0); }
inline Tensor ones_(const Tensor& x) { return constant_(x, 1); }
Tensor eye_(const Tensor& matrix);
Tensor uniform_(const Tensor& x, double low = 0, double high = 1);
Tensor normal_(const Tensor& x, double mean = 0, double deviation = 1);
Tensor orthogonal_(const Tensor& x, double gain = 1);
Tensor xavier_uniform_(const Tensor& x, double gain = 1);
Tensor xavier_normal_(const Tensor& x, double gain = 1);
Tensor kaiming_uniform_(const Tensor& x, double slope = 0, FanModeType mode = kFanIn,
                        NonlinearityType nonlinearity = kLeakyReLU);
Tensor kaiming_normal_(const Tensor& x, double slope = 0, FanModeType mode = kFanIn,
                       NonlinearityType nonlinearity = kLeakyReLU);

/// How the built-in layers start: uniform within `1 / sqrt(fan_in)` of zero. The bias may be undefined.
void like_a_layer(const Tensor& weight, const Tensor& bias);

}  // namespace init

namespace utils {

/// Returns the joint norm that the gradients had.
double clip_grad_norm_(TensorList parameters, double max_norm, double norm_type = 2, bool error_if_nonfinite = false);
void clip_grad_value_(TensorList parameters, double bound);
Tensor parameters_to_vector(TensorList parameters);
void vector_to_parameters(const Tensor& vector, TensorList parameters);

namespace rnn {
using libtorch::pad_sequence;
}

}  // namespace utils
}  // namespace rush::libtorch::nn
