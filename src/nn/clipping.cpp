#include "ops/dispatch/dispatch.h"
#include "rushlight/autograd/autograd.h"
#include "rushlight/nn/optim.h"

namespace rush::optim {

double clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm, double norm_type) {
  const NoGrad no_grad;
  std::vector<double> norms;
  for (const Tensor& x : parameters) {
    if (x.grad().defined()) norms.push_back(ops::call("aten::linalg_vector_norm", x.grad(), norm_type).item<double>());
  }
  if (norms.empty()) return 0;
  const auto total = ops::call("aten::linalg_vector_norm", Tensor::from(norms), norm_type).item<double>();
  const double factor = max_norm / (total + 1e-6);
  for (const Tensor& x : parameters) {
    if (x.grad().defined() && !(factor >= 1)) ops::call("aten::mul_", x.grad(), factor);
  }
  return total;
}

void clip_grad_value_(const std::vector<Tensor>& parameters, double bound) {
  const NoGrad no_grad;
  for (const Tensor& x : parameters) {
    if (x.grad().defined()) ops::call("aten::clamp_", x.grad(), -bound, bound);
  }
}

}  // namespace rush::optim
