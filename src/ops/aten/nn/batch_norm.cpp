#include "ops/aten/nn/images.h"
#include "ops/aten/nn/normalization.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/taping.h"

namespace rush::ops {
namespace {

/// The arguments that all forms of batch norm and instance norm have in common.
struct BatchNorm {
  Tensor x;
  Tensor weight;
  Tensor bias;
  Tensor running_mean;
  Tensor running_variance;
  bool training;
  double momentum;
  double epsilon;
};

void check_arguments(const BatchNorm& norm) {
  require_floating(norm.x, "input");
  check(norm.x.dim() >= 2, "the input {} must have a batch and channels", norm.x.sizes());
  const Dims channels{norm.x.size(1)};
  check_norm_parameter(norm.x, norm.weight, channels, "weight");
  check_norm_parameter(norm.x, norm.bias, channels, "bias");
  check_norm_parameter(norm.x, norm.running_mean, channels, "running mean");
  check_norm_parameter(norm.x, norm.running_variance, channels, "running variance");
  check(norm.training || (norm.running_mean.defined() && norm.running_variance.defined()),
        "outside training, the running mean and variance must be given");
}

/// Moves the running statistics towards those of each channel, which came from `count` values.
void track(const BatchNorm& norm, const Moments& observed, double count) {
  const auto blend = [&](const Tensor& running, const Tensor& value, double correction) {
    if (!running.defined() || norm.x.numel() == 0) return;
    copy_(running, to(running, value.dtype()) * (1 - norm.momentum) + value * (correction * norm.momentum));
  };
  blend(norm.running_mean, observed.mean, 1);
  blend(norm.running_variance, observed.variance, count / (count - 1));
}

Moments channel_moments(const Tensor& x) {
  if (compute_dtype(x.dtype()) != DType::Float32) {
    const Moments kept = moments(x, Dims{0} + Dims::range(x.dim()).slice(2));
    return {flatten(kept.mean), flatten(kept.variance)};
  }
  const double count = x.sizes().with(1, 1).product();
  const Tensor mean = call<Value>("rush::channel_sums", x, Tensor(), x, Tensor())[0].tensor() / count;
  return {mean, call<Value>("rush::channel_sums", x, mean, x, mean)[1].tensor() / count};
}

/// The statistics to normalise by. In training, this updates the running ones.
Moments statistics(const BatchNorm& norm) {
  check_arguments(norm);
  if (!norm.training) {
    const DType computed = compute_dtype(norm.x.dtype());
    // The weight's gradient reads the mean, which a call in training may change before then.
    const bool is_saved = norm.weight.defined() && autograd::must_tape({norm.weight});
    return {to(is_saved ? clone(norm.running_mean) : norm.running_mean, computed), to(norm.running_variance, computed)};
  }
  Moments observed = channel_moments(norm.x.detach());
  track(norm, observed, norm.x.sizes().with(1, 1).product());
  return observed;
}

/// It ends in one multiply-add, which a plan folds into the product that comes before.
Tensor standardise_channels(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& mean,
                            const Tensor& variance, double epsilon) {
  Tensor scale = rsqrt(variance + epsilon);
  if (weight.defined()) scale = scale * weight;
  return scale_channels(in_layout_of(x, x), scale, bias.defined() ? bias - mean * scale : -mean * scale);
}

Tensor normalize(const BatchNorm& norm, const Moments& by) {
  if (norm.training)
    return call("rush::normalize_batch", norm.x, norm.weight, norm.bias, by.mean, by.variance, norm.epsilon);
  return standardise_channels(norm.x, norm.weight, norm.bias, by.mean, by.variance, norm.epsilon);
}

Tensor batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& mean, const Tensor& variance,
                  bool training, double momentum, double epsilon, Unused) {
  if (x.numel() == 0) return autograd::tied_to(weight, autograd::tied_to(bias, clone(x)));
  const BatchNorm norm{x, weight, bias, mean, variance, training, momentum, epsilon};
  return normalize(norm, statistics(norm));
}

Tuple native_batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& mean,
                        const Tensor& variance, bool training, double momentum, double epsilon) {
  const BatchNorm norm{x, weight, bias, mean, variance, training, momentum, epsilon};
  const Moments by = statistics(norm);
  const DType dtype = (weight.defined() ? weight : mean.defined() ? mean : x).dtype();
  const auto [centre, scale] =
      training ? saved_statistics(by, epsilon, {x.size(1)}, dtype) : std::pair(zeros({0}, dtype), zeros({0}, dtype));
  return {normalize(norm, by), centre, scale};
}

Tuple functional_batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& old_mean,
                            const Tensor& old_variance, bool training, double momentum, double epsilon) {
  const Tensor mean = clone(old_mean);
  const Tensor variance = clone(old_variance);
  const Value results = native_batch_norm(x, weight, bias, mean, variance, training, momentum, epsilon);
  return {results[0], results[1], results[2], mean, variance};
}

/// These also return memory that cuDNN would keep for the backward pass.
template <bool kTraining>
Tuple batch_norm_with_reserve(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& mean,
                              const Tensor& variance, double momentum, double epsilon) {
  const Value results = native_batch_norm(x, weight, bias, mean, variance, kTraining, momentum, epsilon);
  return {results[0], results[1], results[2], zeros({0}, DType::UInt8)};
}

Tuple functional_batch_norm_with_reserve(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& mean,
                                         const Tensor& variance, double momentum, double epsilon) {
  const Value results = functional_batch_norm(x, weight, bias, mean, variance, true, momentum, epsilon);
  return {results[0], results[1], results[2], zeros({0}, DType::UInt8), results[3], results[4]};
}

Tensor instance_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& running_mean,
                     const Tensor& running_variance, bool use_input_statistics, double momentum, double epsilon,
                     Unused) {
  const BatchNorm norm{x, weight, bias, running_mean, running_variance, use_input_statistics, momentum, epsilon};
  if (!use_input_statistics) return contiguous(normalize(norm, statistics(norm)));
  check_arguments(norm);
  const int64_t positions = x.sizes().slice(2).product();
  if (running_mean.defined() || running_variance.defined()) {
    const Moments each = moments(reshape(x.detach(), {x.size(0), x.size(1), positions}), {2});
    track(norm, {mean(each.mean, {0, 2}), mean(each.variance, {0, 2})}, positions);
  }
  return contiguous(normalize_groups(x, std::max<int64_t>(x.size(1), 1), weight, bias, epsilon));
}

}  // namespace

void define_batch_norm(Definitions& ops) {
  // The moments are those of the input, and its gradient accounts for that.
  ops.composite(
      "rush::normalize_batch(Tensor input, Tensor? weight, Tensor? bias, Tensor mean, Tensor variance, float eps) -> "
      "Tensor",
      standardise_channels);
  ops.composite(
      "aten::batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var, "
      "bool training, float momentum, float eps, bool cudnn_enabled) -> Tensor",
      batch_norm);
  ops.composite(
      "aten::native_batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, "
      "Tensor? running_var, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor)",
      native_batch_norm);
  ops.composite(
      "aten::_native_batch_norm_legit(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!) running_mean, "
      "Tensor(b!) running_var, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor)",
      native_batch_norm);
  ops.composite(
      "aten::_native_batch_norm_legit.no_stats(Tensor input, Tensor? weight, Tensor? bias, bool training, "
      "float momentum, float eps) -> (Tensor, Tensor, Tensor)",
      [](const Tensor& x, const Tensor& weight, const Tensor& bias, bool training, double momentum, double epsilon) {
        return native_batch_norm(x, weight, bias, {}, {}, training, momentum, epsilon);
      });
  ops.composite(
      "aten::_native_batch_norm_legit_no_training(Tensor input, Tensor? weight, Tensor? bias, Tensor running_mean, "
      "Tensor running_var, float momentum, float eps) -> (Tensor, Tensor, Tensor)",
      [](const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& mean, const Tensor& variance,
         double momentum,
         double epsilon) { return native_batch_norm(x, weight, bias, mean, variance, false, momentum, epsilon); });
  ops.composite(
      "aten::_native_batch_norm_legit_functional(Tensor input, Tensor? weight, Tensor? bias, Tensor running_mean, "
      "Tensor running_var, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor, Tensor, Tensor)",
      functional_batch_norm);
  ops.composite(
      "aten::_batch_norm_with_update(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!) running_mean, "
      "Tensor(b!) running_var, float momentum, float eps) -> (Tensor, Tensor, Tensor, Tensor)",
      batch_norm_with_reserve<true>);
  ops.composite(
      "aten::_batch_norm_no_update(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, "
      "Tensor? running_var, float momentum, float eps) -> (Tensor, Tensor, Tensor, Tensor)",
      batch_norm_with_reserve<false>);
  ops.composite(
      "aten::_batch_norm_with_update_functional(Tensor input, Tensor? weight, Tensor? bias, Tensor running_mean, "
      "Tensor running_var, float momentum, float eps) -> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)",
      functional_batch_norm_with_reserve);
  ops.composite(
      "aten::instance_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var, "
      "bool use_input_stats, float momentum, float eps, bool cudnn_enabled) -> Tensor",
      instance_norm);
}

}  // namespace rush::ops
