#include "rushlight/autograd/autograd.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/context.h"
#include "base/mutex.h"
#include "core/format.h"
#include "core/layout.h"
#include "ops/autograd/backward_pass.h"
#include "ops/autograd/variable.h"
#include "rushlight/ops/functions.h"

namespace rush::autograd {
namespace {

std::vector<Edge> edges_of(const std::vector<Tensor>& tensors, std::string_view role, std::string_view advice) {
  std::vector<Edge> edges;
  for (const Tensor& x : tensors) {
    check(x.defined(), "{} {} is undefined", role, edges.size());
    check(x.requires_grad(), "{} {}, a {} tensor, doesn't require gradients. {}", role, edges.size(), x.type(), advice);
    edges.push_back(edge_of(x));
  }
  return edges;
}

Tensor first_gradient(const Tensor& output, const Tensor& given, size_t number) {
  if (!given.defined()) {
    check(output.numel() == 1 && is_floating(output.dtype()),
          "output {} is {} and not one real number, so its gradient must be given", number, output.type());
    return ones(output.sizes(), output.dtype());
  }
  check(given.sizes() == output.sizes() && is_complex(given.dtype()) == is_complex(output.dtype()),
        "output {} is {}, but the gradient given for it is {}", number, output.type(), given.type());
  return to(given, output.dtype());
}

/// Leaves the context as the pass needs it, for the caller's scope to restore.
BackwardPass run_pass(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs, const Options& options) {
  context().grad_enabled = options.create_graph;
  context().tracer = nullptr;
  check(options.gradients.empty() || options.gradients.size() == outputs.size(),
        "there are {} outputs, but {} gradients for them", outputs.size(), options.gradients.size());
  std::vector<Edge> roots = edges_of(
      outputs, "output", "Compute it with gradients enabled, from a tensor on which requires_grad_() was called");
  std::vector<Edge> targets = edges_of(inputs, "input", "Call requires_grad_() on it before computing the outputs");
  std::vector<Tensor> gradients(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    gradients[i] = first_gradient(outputs[i], options.gradients.empty() ? Tensor() : options.gradients[i], i);
  }
  BackwardPass pass(std::move(roots), std::move(targets));
  pass.run(std::move(gradients), options.retain_graph.value_or(options.create_graph));
  return pass;
}

/// A leaf's gradient is laid out like the leaf, so that an optimizer streams through both.
TensorType layout_for(const Variable& variable, const Tensor& gradient) {
  if (variable.is_leaf && is_dense(variable.history->base.type)) return variable.history->base.type;
  return TensorType::contiguous(gradient.dtype(), gradient.sizes());
}

void deposit(Variable& variable, Tensor gradient) {
  static constinit Mutex mutex;  // Passes on several threads may reach one parameter.
  const std::lock_guard lock(mutex);
  if (!variable.grad.defined()) {
    const TensorType layout = layout_for(variable, gradient);
    variable.grad = claim_or_copy(std::move(gradient), layout);
  } else if (context().grad_enabled || variable.grad.requires_grad()) {
    variable.grad = variable.grad + gradient;
  } else {
    add_in_place(variable.grad, gradient);
  }
}

}  // namespace

std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const Options& options) {
  check(!inputs.empty(), "there are no inputs to take gradients with respect to");
  const ContextScope scope;
  std::vector<Tensor> gradients = std::move(run_pass(outputs, inputs, options).captured());
  for (size_t i = 0; i < inputs.size(); ++i) {
    check(gradients[i].defined() || options.allow_unused,
          "no output depends on input {}, a {} tensor. Pass allow_unused if that is intended", i, inputs[i].type());
  }
  return gradients;
}

void backward(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs, const Options& options) {
  const ContextScope scope;
  std::vector<Tensor> distinct;
  for (const Tensor& x : inputs) {
    if (std::ranges::count(distinct, x.identity(), &Tensor::identity) == 0) distinct.push_back(x);
  }
  BackwardPass pass = run_pass(outputs, distinct, options);
  for (size_t i = 0; i < distinct.size(); ++i) {
    if (pass.captured()[i].defined()) deposit(variable_of(distinct[i]), std::move(pass.captured()[i]));
  }
  for (auto& [variable, gradient] : pass.deposits()) deposit(*variable, std::move(gradient));
}

}  // namespace rush::autograd
