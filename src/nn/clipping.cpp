#include <cmath>
#include <numeric>
#include <variant>

#include "base/settings.h"
#include "kernels/optimizers.h"
#include "nn/sweep.h"
#include "ops/dispatch/dispatch.h"
#include "rushlight/autograd/autograd.h"
#include "rushlight/nn/optim.h"

namespace rush::optim {
namespace {

/// Those that a kernel takes in one sweep, and those that are left to operators.
std::pair<std::vector<Tensor>, std::vector<Tensor>> gradients_of(const std::vector<Tensor>& parameters,
                                                                 bool may_sweep) {
  std::vector<Tensor> swept, others;
  for (const Tensor& x : parameters) {
    if (x.grad().defined()) (may_sweep && can_sweep(x.grad()) ? swept : others).push_back(x.grad());
  }
  return {swept, others};
}

double joint_euclidean_norm(const std::vector<Tensor>& tensors) {
  std::vector<std::variant<const float*, const double*>> values;
  for (const Tensor& x : tensors) {
    x.dtype() == DType::Float32 ? values.emplace_back(x.data<float>()) : values.emplace_back(x.data<double>());
  }
  const Sweep sweep(tensors);
  std::vector<double> sums(sweep.blocks());  // One for each block, so that the threads don't change the rounding.
  sweep.run([&](const Sweep::Piece& piece) {
    std::visit([&](auto* x) { sums[piece.block] += kernels::sum_of_squares(x + piece.begin, piece.end - piece.begin); },
               values[piece.tensor]);
  });
  return std::sqrt(std::accumulate(sums.begin(), sums.end(), 0.0));
}

/// Covers the elements with calls of `edit(pointer, count)`.
void edit_all(const std::vector<Tensor>& tensors, const auto& edit) {
  std::vector<std::variant<float*, double*>> values;
  for (const Tensor& x : tensors) {
    x.dtype() == DType::Float32 ? values.emplace_back(x.mutable_data<float>())
                                : values.emplace_back(x.mutable_data<double>());
  }
  Sweep(tensors).run([&](const Sweep::Piece& piece) {
    std::visit([&](auto* x) { edit(x + piece.begin, piece.end - piece.begin); }, values[piece.tensor]);
  });
}

}  // namespace

double clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm, double norm_type) {
  const NoGrad no_grad;
  const SharedThreads threads;
  const auto [swept, others] = gradients_of(parameters, /*may_sweep=*/norm_type == 2);
  std::vector<double> norms;
  if (!swept.empty()) norms.push_back(joint_euclidean_norm(swept));
  for (const Tensor& x : others) norms.push_back(ops::call("aten::linalg_vector_norm", x, norm_type).item<double>());
  if (norms.empty()) return 0;
  const auto total = ops::call("aten::linalg_vector_norm", Tensor::from(norms), norm_type).item<double>();
  if (const double factor = max_norm / (total + 1e-6); !(factor >= 1)) {
    edit_all(swept, [&](auto* x, int64_t count) { kernels::scale_in_place(x, count, factor); });
    for (const Tensor& x : others) ops::call("aten::mul_", x, factor);
  }
  return total;
}

void clip_grad_value_(const std::vector<Tensor>& parameters, double bound) {
  const NoGrad no_grad;
  const SharedThreads threads;
  const auto [swept, others] = gradients_of(parameters, /*may_sweep=*/!std::isnan(bound));
  edit_all(swept, [&](auto* x, int64_t count) { kernels::clip_in_place(x, count, bound); });
  for (const Tensor& x : others) ops::call("aten::clamp_", x, -bound, bound);
}

}  // namespace rush::optim
