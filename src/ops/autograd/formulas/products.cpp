// Matrix products and convolutions, whose gradients are more of the same.

#include "ops/autograd/formulas/common.h"

namespace rush::autograd {
namespace {

Tensor as_rows(const Tensor& x) { return reshape(x, {x.sizes().slice(0, x.dim() - 1).product(), x.size(-1)}); }

/// `a^H b`, summed over any batch.
Tensor outer_sum(const Tensor& a, const Tensor& b) { return matmul(adjoint(as_rows(a)), as_rows(b)); }

Tensor of_right_factor(const Tensor& g, const Tensor& a, const Dims& sizes) {
  return sizes.size() == 2 ? outer_sum(a, g) : matmul(adjoint(a), g);
}

Tensor of_image(const Tensor& g, const Tensor& weight, const Dims& sizes, const Dims& stride, const Dims& padding,
                const Dims& dilation, int64_t groups) {
  return call("rush::convolution_input_gradient", g, weight, sizes, stride, padding, dilation, groups);
}

Tensor of_filters(const Tensor& g, const Tensor& x, const Dims& sizes, const Dims& stride, const Dims& padding,
                  const Dims& dilation, int64_t groups) {
  return call(x.dim() == 5 ? "rush::volume_weight_gradient" : "rush::convolution_weight_gradient", g, x, sizes, stride,
              padding, dilation, groups);
}

Tensor convolved(const Tensor& x, const Tensor& weight, const Dims& stride, const Dims& padding, const Dims& dilation,
                 int64_t groups) {
  return call("rush::convolution", x, weight, stride, padding, dilation, groups);
}

/// The three are the partial derivatives of one trilinear form, so the gradients of each are the other two.
void define_convolutions(Rules& rules) {
  const auto heading = [](std::string_view start) { return fmt::format("{} stride padding dilation groups", start); };
  rules.primitive("rush::convolution",
                  {{heading("input: grad weight input.shape"), of_image},
                   {heading("weight: grad input weight.shape"), of_filters},
                   {"bias: grad", [](const Tensor& g) { return sum(g, Dims{0} + Dims::range(g.dim()).slice(2)); }}});
  rules.primitive("rush::convolution_weight_gradient",
                  {{heading("output: input grad"), convolved}, {heading("input: output grad input.shape"), of_image}});
}

}  // namespace

void define_product_formulas(Rules& rules) {
  rules.primitive("rush::linear",
                  {{"input: grad weight", matmul}, {"weight: grad input", outer_sum}, {"bias: grad", unchanged}});
  rules.primitive("rush::batched_matmul",
                  {{"self: grad other", [](const Tensor& g, const Tensor& b) { return matmul(g, adjoint(b)); }},
                   {"other: grad self other.shape", of_right_factor}});
  rules.primitive("rush::grouped_rows",
                  {{"self: grad weights ends",
                    [](const Tensor& g, const Tensor& weights, const Tensor& ends) {
                      return call("rush::grouped_rows", g, adjoint(weights), ends);
                    }},
                   {"weights: grad self ends", [](const Tensor& g, const Tensor& x, const Tensor& ends) {
                      return call("aten::_grouped_mm", adjoint(x), g, ends);
                    }}});
  define_convolutions(rules);
}

}  // namespace rush::autograd
