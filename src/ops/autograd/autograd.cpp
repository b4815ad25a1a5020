#include "rushlight/autograd/autograd.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/context.h"
#include "core/format.h"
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
  for (auto& [variable, gradient] : pass.deposits()) variable->accumulate(std::move(gradient));
  return pass;
}

void require_hookable(const Tensor& x) {
  check<UnsupportedError>(context().tracer == nullptr, "a trace can't record a hook. Register it outside the trace");
  check(x.requires_grad(), "the {} tensor doesn't require gradients, so a hook would never be called", x.type());
}

// Those of the innermost call of `backward` on this thread, if there is one.
thread_local std::vector<std::function<void()>>* final_callbacks = nullptr;

/// Collects what `after_backward` is given while it lives.
class FinalCallbacks {
 public:
  FinalCallbacks() : outer_(std::exchange(final_callbacks, &callbacks_)) {}
  ~FinalCallbacks() { final_callbacks = outer_; }
  FinalCallbacks(const FinalCallbacks&) = delete;
  FinalCallbacks& operator=(const FinalCallbacks&) = delete;

  void run() {
    while (!callbacks_.empty()) {
      for (const std::function<void()>& callback : std::exchange(callbacks_, {})) callback();
    }
  }

 private:
  std::vector<std::function<void()>> callbacks_;
  std::vector<std::function<void()>>* outer_;
};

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
    if (x.defined() && !x.is_leaf()) retain_grad(x);
  }
  FinalCallbacks callbacks;
  BackwardPass pass = run_pass(outputs, distinct, options);
  for (size_t i = 0; i < distinct.size(); ++i) {
    Tensor& gradient = pass.captured()[i];
    if (gradient.defined() && distinct[i].is_leaf()) variable_of(distinct[i]).accumulate(std::move(gradient));
  }
  callbacks.run();
}

std::shared_ptr<void> on_gradient(const Tensor& leaf, std::function<void()> hook) {
  check(leaf.is_leaf(), "the {} tensor was computed from others, so it has no gradient to wait for", leaf.type());
  const auto held = std::make_shared<std::function<void()>>(std::move(hook));
  auto& hooks = variable_of(leaf).hooks;
  std::erase_if(hooks, [](const auto& earlier) { return earlier.expired(); });
  hooks.push_back(held);
  return held;
}

RemoveHook register_post_accumulate_grad_hook(const Tensor& leaf, std::function<void()> hook) {
  require_hookable(leaf);
  const std::shared_ptr<const void> held = on_gradient(leaf, std::move(hook));
  leaf.variable()->owned_hooks.push_back(held);
  return [owner = std::weak_ptr(leaf.variable()), hook = std::weak_ptr(held)] {
    if (const std::shared_ptr<Variable> variable = owner.lock()) std::erase(variable->owned_hooks, hook.lock());
  };
}

RemoveHook register_hook(const Tensor& x, Hook hook) {
  require_hookable(x);
  const Edge edge = edge_of(x);
  const GradFn::Hook added{std::make_shared<Hook>(std::move(hook)), edge.result};
  std::vector<GradFn::Hook>& hooks = edge.grad_fn->hooks();
  std::erase_if(hooks, [](const GradFn::Hook& earlier) { return *earlier.function == nullptr; });
  hooks.push_back(added);
  if (x.is_leaf()) x.variable()->leaf_hooks = hooks;
  return [held = std::weak_ptr(added.function)] {
    if (const std::shared_ptr<Hook> function = held.lock()) *function = nullptr;
  };
}

void after_backward(std::function<void()> callback) {
  check(final_callbacks != nullptr, "after_backward can only be called during a backward pass, as by a hook");
  final_callbacks->push_back(std::move(callback));
}

}  // namespace rush::autograd
