// Starting values for weights, clipping, and the functions of nn that need the library.

#include "rushlight/libtorch/nn/init.h"

#include "crossing.h"
#include "rushlight/libtorch/autograd.h"
#include "rushlight/libtorch/nn/resizing.h"
#include "rushlight/nn/optim.h"

namespace rush::libtorch::nn {
namespace init {
namespace {

/// Changes the tensor unrecorded, and returns it.
template <typename Change>
Tensor changed(const Tensor& x, const Change& change) {
  const NoGradGuard no_grad;
  change();
  return x;
}

double xavier_deviation(const Tensor& x, double gain) {
  const auto [fan_in, fan_out] = _calculate_fan_in_and_fan_out(x);
  return gain * std::sqrt(2 / static_cast<double>(fan_in + fan_out));
}

double kaiming_deviation(const Tensor& x, double slope, FanModeType mode, NonlinearityType nonlinearity) {
  const auto [fan_in, fan_out] = _calculate_fan_in_and_fan_out(x);
  return calculate_gain(nonlinearity, slope) /
         std::sqrt(std::holds_alternative<enumtype::kFanIn>(mode) ? fan_in : fan_out);
}

Tensor uniform_with_deviation(const Tensor& x, double deviation) {
  return uniform_(x, -std::sqrt(3.0) * deviation, std::sqrt(3.0) * deviation);
}

}  // namespace

double calculate_gain(NonlinearityType nonlinearity, double slope) {
  if (std::holds_alternative<enumtype::kTanh>(nonlinearity)) return 5.0 / 3;
  if (std::holds_alternative<enumtype::kReLU>(nonlinearity)) return std::sqrt(2.0);
  return std::holds_alternative<enumtype::kLeakyReLU>(nonlinearity) ? std::sqrt(2 / (1 + slope * slope)) : 1;
}

std::tuple<int64_t, int64_t> _calculate_fan_in_and_fan_out(const Tensor& weight) {
  TORCH_CHECK(weight.dim() >= 2, "a weight of sizes ", weight.sizes(), " has no inputs and outputs to count");
  const int64_t window = own(weight).sizes().slice(2).product();
  return {weight.size(1) * window, weight.size(0) * window};
}

Tensor constant_(const Tensor& x, const Scalar& value) {
  return changed(x, [&] { x.fill_(value); });
}

Tensor eye_(const Tensor& matrix) {
  TORCH_CHECK(matrix.dim() == 2, "eye_ takes a matrix, but the sizes are ", matrix.sizes());
  return changed(matrix, [&] { matrix.copy_(eye(matrix.size(0), matrix.size(1))); });
}

Tensor uniform_(const Tensor& x, double low, double high) {
  return changed(x, [&] { x.uniform_(low, high); });
}

Tensor normal_(const Tensor& x, double mean, double deviation) {
  return changed(x, [&] { x.normal_(mean, deviation); });
}

Tensor orthogonal_(const Tensor& x, double gain) {
  TORCH_CHECK(x.dim() >= 2, "orthogonal_ takes at least 2 dimensions, but the sizes are ", x.sizes());
  const Tensor noise = randn(x.sizes()).flatten(1);
  const bool is_wide = noise.size(0) < noise.size(1);
  const auto [q, r] = linalg_qr(is_wide ? noise.t() : noise);
  // The signs of the diagonal make the distribution uniform.
  const Tensor tall = q * r.diagonal().sign() * gain;
  return changed(x, [&] { x.copy_((is_wide ? tall.t() : tall).reshape(x.sizes())); });
}

Tensor xavier_uniform_(const Tensor& x, double gain) { return uniform_with_deviation(x, xavier_deviation(x, gain)); }
Tensor xavier_normal_(const Tensor& x, double gain) { return normal_(x, 0, xavier_deviation(x, gain)); }

Tensor kaiming_uniform_(const Tensor& x, double slope, FanModeType mode, NonlinearityType nonlinearity) {
  return uniform_with_deviation(x, kaiming_deviation(x, slope, mode, nonlinearity));
}

Tensor kaiming_normal_(const Tensor& x, double slope, FanModeType mode, NonlinearityType nonlinearity) {
  return normal_(x, 0, kaiming_deviation(x, slope, mode, nonlinearity));
}

void like_a_layer(const Tensor& weight, const Tensor& bias) {
  const int64_t fan_in = std::get<0>(_calculate_fan_in_and_fan_out(weight));
  const double bound = fan_in > 0 ? 1 / std::sqrt(fan_in) : 0;
  uniform_(weight, -bound, bound);
  if (bias.defined()) uniform_(bias, -bound, bound);
}

}  // namespace init

namespace utils {

double clip_grad_norm_(TensorList parameters, double max_norm, double norm_type, bool error_if_nonfinite) {
  if (error_if_nonfinite) {
    for (const Tensor& parameter : parameters)
      TORCH_CHECK(!parameter.grad().defined() || parameter.grad().isfinite().all().item<bool>(),
                  "a gradient isn't finite");
  }
  return guarded([&] { return rush::optim::clip_grad_norm_(own(parameters), max_norm, norm_type); });
}

void clip_grad_value_(TensorList parameters, double bound) {
  guarded([&] { rush::optim::clip_grad_value_(own(parameters), bound); });
}

Tensor parameters_to_vector(TensorList parameters) {
  std::vector<Tensor> parts;
  for (const Tensor& parameter : parameters) parts.push_back(parameter.view(-1));
  return cat(parts);
}

void vector_to_parameters(const Tensor& vector, TensorList parameters) {
  int64_t start = 0;
  for (const Tensor& parameter : parameters) {
    parameter.set_data(vector.narrow(0, start, parameter.numel()).view_as(parameter).data());
    start += parameter.numel();
  }
}

}  // namespace utils

Tensor functional::interpolate(const Tensor& x, const InterpolateFuncOptions& o) {
  return guarded([&] {
    const Arguments arguments = Arguments::of(own(x), o.size(), o.scale_factor(), enumtype::spelling_of(o.mode()),
                                              o.align_corners(), o.recompute_scale_factor(), o.antialias());
    return Tensor(call_operator("aten::__interpolate", arguments).tensor());
  });
}

}  // namespace rush::libtorch::nn
