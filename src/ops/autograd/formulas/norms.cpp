#include "ops/aten/nn/backward_kernels.h"
#include "ops/aten/nn/images.h"
#include "ops/aten/nn/normalization.h"
#include "ops/autograd/formulas/common.h"
#include "ops/autograd/gradient_sum.h"
#include "ops/dispatch/taping.h"
#include "rushlight/autograd/autograd.h"

namespace rush::autograd {
namespace {

/// A tensor with its mean and its spread over some dimensions taken out.
class Standardised {
 public:
  Standardised(const Tensor& x, Dims dims, double epsilon) : dims_(std::move(dims)) {
    const ops::Moments moments = ops::moments(x, dims_);
    scale_ = rsqrt(moments.variance + epsilon);
    values_ = (x - moments.mean) * scale_;
  }

  /// From the statistics that the forward pass saved. If this is taped, they follow `x` although they are given.
  Standardised(const Tensor& x, Dims dims, Tensor centre, Tensor scale) : dims_(std::move(dims)) {
    const DType computed = ops::compute_dtype(x.dtype());
    centre = to(centre.detach(), computed);
    scale = to(scale.detach(), computed);
    if (must_tape({x})) {
      const ops::Moments moments = ops::moments(x, dims_);
      centre = centre + (moments.mean - moments.mean.detach());
      scale = scale * rsqrt(1 + scale * scale * (moments.variance - moments.variance.detach()));
    }
    scale_ = std::move(scale);
    values_ = (x - centre) * scale_;
  }

  const Tensor& values() const { return values_; }
  /// The gradient of the tensor, from that of `values()`.
  Tensor gradient(const Tensor& g) const {
    return (g - mean(g, dims_, true) - values_ * mean(g * values_, dims_, true)) * scale_;
  }

 private:
  Dims dims_;
  Tensor scale_;
  Tensor values_;
};

Tuple of_layer_norm(const Tensor& g, const Tensor& x, const Dims& shape, const Tensor& weight, double epsilon,
                    const Dims& wanted) {
  if (!is_grad_enabled() && ops::has_backward_kernels(x)) {
    const auto results = call<std::vector<Tensor>>("rush::layer_norm_gradient", g, x, shape.size(), weight, epsilon);
    return {results[0], wanted[1] != 0 ? g * ((x - results[1]) * results[2]) : Tensor()};
  }
  const Standardised standard(x, Dims::range(x.dim()).slice(x.dim() - shape.size()), epsilon);
  return {wanted[0] != 0 ? standard.gradient(weight.defined() ? g * weight : g) : Tensor(),
          wanted[1] != 0 ? g * standard.values() : Tensor()};
}

/// Three passes over the images, given their moments. It can't be differentiated again, since those have no edges.
Tuple of_batch_norm_quickly(const Tensor& g, const Tensor& x, const Tensor& weight, const Tensor& mean,
                            const Tensor& scale, bool wants_input) {
  const auto sums = call<std::vector<Tensor>>("rush::channel_sums", g, Tensor(), x, mean);
  const Tensor of_weight = sums[1] * scale;
  if (!wants_input) return {Value(), of_weight, sums[0]};
  const double share = 1.0 / x.sizes().with(1, 1).product();
  return {call("rush::batch_norm_gradient", x, g, mean, of_weight * scale * share, sums[0] * share,
               weight.defined() ? scale * weight : scale),
          of_weight, sums[0]};
}

Tuple of_batch_norm(const Tensor& g, const Tensor& x, const Tensor& weight, const Tensor& mean, const Tensor& variance,
                    double epsilon, const Dims& wanted) {
  if (!is_grad_enabled() && ops::compute_dtype(x.dtype()) == DType::Float32) {
    return of_batch_norm_quickly(g, x, weight, mean, rsqrt(variance + epsilon), wanted[0] != 0);
  }
  const Dims dims = Dims{0} + Dims::range(x.dim()).slice(2);
  const Standardised standard(x, dims, epsilon);
  return {wanted[0] != 0 ? standard.gradient(ops::scale_channels(g, weight, {})) : Tensor(),
          sum(g * standard.values(), dims), sum(g, dims)};
}

/// What the norms' backward operators share: the gradient of `standard * weight + bias`.
class Affine {
 public:
  /// The weight and the bias have the sizes `own`, and line up with `g` under the sizes `lined_up`.
  Affine(const Tensor& g, const Tensor& weight, Dims own, Dims lined_up)
      : g_(to(g, ops::compute_dtype(g.dtype()))),
        weight_(weight),
        own_(std::move(own)),
        lined_up_(std::move(lined_up)) {}

  Tensor of_standard() const { return weight_.defined() ? g_ * reshape(weight_, lined_up_) : g_; }

  Tuple results(const Tensor& x, const Tensor& of_input, const Tensor& standard,
                const std::vector<bool>& wanted) const {
    check(wanted.size() == 3, "the output mask must have 3 flags, but it has {}", wanted.size());
    const auto total = [&](const Tensor& terms) {
      return clone(reshape(reduced_to(terms, lined_up_, (weight_.defined() ? weight_ : x).dtype()), own_));
    };
    return {wanted[0] ? to(reshape(of_input, x.sizes()), x.dtype()) : Tensor(),
            wanted[1] ? total(g_ * standard) : Tensor(), wanted[2] ? total(g_) : Tensor()};
  }

 private:
  Tensor g_;
  Tensor weight_;
  Dims own_;
  Dims lined_up_;
};

Tuple layer_norm_backward(const Tensor& g, const Tensor& x, const Dims& shape, const Tensor& mean, const Tensor& scale,
                          const Tensor& weight, ops::Unused, const std::vector<bool>& wanted) {
  const int64_t first = x.dim() - shape.size();
  check(first >= 0 && x.sizes().slice(first) == shape, "the input {} doesn't end in {}", x.sizes(), shape);
  const Dims rows{x.sizes().slice(0, first).product(), shape.product()};
  const Affine affine(reshape(g, rows), weight, shape, {rows[1]});
  const Standardised standard(reshape(x, rows), {1}, reshape(mean, {rows[0], 1}), reshape(scale, {rows[0], 1}));
  return affine.results(x, standard.gradient(affine.of_standard()), standard.values(), wanted);
}

Tuple group_norm_backward(const Tensor& g, const Tensor& x, const Tensor& mean, const Tensor& scale,
                          const Tensor& weight, int64_t batch, int64_t channels, int64_t positions, int64_t groups,
                          const std::vector<bool>& wanted) {
  check(groups > 0 && channels % groups == 0, "{} channels can't be split into {} groups", channels, groups);
  const Dims split{batch, groups, channels / groups, positions};
  const Dims each{batch, groups, 1, 1};
  const Affine affine(reshape(g, split), weight, {channels}, {groups, channels / groups, 1});
  const Standardised standard(reshape(x, split), {2, 3}, reshape(mean, each), reshape(scale, each));
  return affine.results(x, standard.gradient(affine.of_standard()), standard.values(), wanted);
}

Tuple batch_norm_backward(const Tensor& g, const Tensor& x, const Tensor& weight, const Tensor& running_mean,
                          const Tensor& running_variance, const Tensor& mean, const Tensor& scale, bool training,
                          double epsilon, const std::vector<bool>& wanted) {
  check(x.dim() >= 2 && g.sizes() == x.sizes(), "the gradient {} doesn't suit the input {}", g.sizes(), x.sizes());
  check(training ? mean.defined() && scale.defined() : running_mean.defined() && running_variance.defined(),
        "the {} statistics must be given", training ? "saved" : "running");
  const auto is_plain = [&](const Tensor& y) { return y.dtype() == DType::Float32 && y.sizes() == Dims{x.size(1)}; };
  if (training && x.dtype() == DType::Float32 && g.dtype() == x.dtype() && x.numel() > 0 && weight.defined() &&
      is_plain(weight) && is_plain(mean) && is_plain(scale) && wanted.size() == 3 && !must_tape({g, x, weight})) {
    const Value all = of_batch_norm_quickly(g, x, weight, mean.detach(), scale.detach(), wanted[0]);
    return {wanted[0] ? ops::in_layout_of(x, all[0].tensor()) : Tensor(), wanted[1] ? all[1] : Value(),
            wanted[2] ? all[2] : Value()};
  }
  const Dims column = Dims::filled(x.dim() - 1, 1).with(0, x.size(1));
  const Affine affine(g, weight, {x.size(1)}, column);
  if (!training) {
    const Tensor fixed = reshape(rsqrt(to(running_variance, ops::compute_dtype(x.dtype())) + epsilon), column);
    return affine.results(x, affine.of_standard() * fixed, (x - reshape(running_mean, column)) * fixed, wanted);
  }
  const Standardised standard(x, Dims{0} + Dims::range(x.dim()).slice(2), reshape(mean, column),
                              reshape(scale, column));
  return affine.results(x, standard.gradient(affine.of_standard()), standard.values(), wanted);
}

}  // namespace

void define_norm_formulas(Rules& rules) {
  rules.primitive("aten::layer_norm", {{"input weight: grad input normalized_shape weight eps wanted", of_layer_norm},
                                       {"bias: grad", unchanged}});
  rules.composite("rush::normalize_batch",
                  {{"input weight bias: grad input weight mean variance eps wanted", of_batch_norm}});
}

void define_norm_backwards(ops::Definitions& ops) {
  ops.composite(
      "aten::native_layer_norm_backward(Tensor grad_out, Tensor input, SymInt[] normalized_shape, Tensor mean, "
      "Tensor rstd, Tensor? weight, Tensor? bias, bool[3] output_mask) -> (Tensor, Tensor, Tensor)",
      layer_norm_backward);
  ops.composite(
      "aten::native_group_norm_backward(Tensor grad_out, Tensor input, Tensor mean, Tensor rstd, Tensor? weight, "
      "SymInt N, SymInt C, SymInt HxW, int group, bool[3] output_mask) -> (Tensor, Tensor, Tensor)",
      group_norm_backward);
  ops.composite(
      "aten::native_batch_norm_backward(Tensor grad_out, Tensor input, Tensor? weight, Tensor? running_mean, "
      "Tensor? running_var, Tensor? save_mean, Tensor? save_invstd, bool train, float eps, bool[3] output_mask) -> "
      "(Tensor, Tensor, Tensor)",
      batch_norm_backward);
}

}  // namespace rush::autograd
