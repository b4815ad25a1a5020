#include "ops/aten/nn/normalization.h"
#include "ops/autograd/formulas/common.h"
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
  const Standardised standard(x, Dims::range(x.dim()).slice(x.dim() - shape.size()), epsilon);
  return {wanted[0] != 0 ? standard.gradient(weight.defined() ? g * weight : g) : Tensor(),
          wanted[1] != 0 ? g * standard.values() : Tensor()};
}

/// Three passes over the images, given their moments. It can't be differentiated again, since those have no edges.
Tuple of_batch_norm_quickly(const Tensor& g, const Tensor& x, const Tensor& weight, const ops::Moments& moments,
                            double epsilon, bool wants_input) {
  const auto sums = call<std::vector<Tensor>>("rush::channel_sums", g, Tensor(), x, moments.mean);
  const Tensor scale = rsqrt(moments.variance + epsilon);
  const Tensor of_weight = sums[1] * scale;
  if (!wants_input) return {Value(), of_weight, sums[0]};
  const double share = 1.0 / x.sizes().with(1, 1).product();
  return {call("rush::batch_norm_gradient", x, g, moments.mean, of_weight * scale * share, sums[0] * share,
               weight.defined() ? scale * weight : scale),
          of_weight, sums[0]};
}

Tuple of_batch_norm(const Tensor& g, const Tensor& x, const Tensor& weight, const Tensor& mean, const Tensor& variance,
                    double epsilon, const Dims& wanted) {
  if (!is_grad_enabled() && ops::compute_dtype(x.dtype()) == DType::Float32) {
    return of_batch_norm_quickly(g, x, weight, {mean, variance}, epsilon, wanted[0] != 0);
  }
  const Dims dims = Dims{0} + Dims::range(x.dim()).slice(2);
  const Standardised standard(x, dims, epsilon);
  return {wanted[0] != 0 ? standard.gradient(ops::scale_channels(g, weight, {})) : Tensor(),
          sum(g * standard.values(), dims), sum(g, dims)};
}

}  // namespace

void define_norm_formulas(Rules& rules) {
  rules.primitive("aten::layer_norm", {{"input weight: grad input normalized_shape weight eps wanted", of_layer_norm},
                                       {"bias: grad", unchanged}});
  rules.composite("rush::normalize_batch",
                  {{"input weight bias: grad input weight mean variance eps wanted", of_batch_norm}});
}

}  // namespace rush::autograd
