#include "ops/autograd/variable.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/context.h"
#include "base/mutex.h"
#include "core/format.h"
#include "core/layout.h"
#include "core/storage.h"
#include "ops/autograd/gradient_sum.h"
#include "ops/autograd/views.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/promotion.h"
#include "rushlight/autograd/autograd.h"
#include "rushlight/ops/functions.h"

namespace rush {
namespace autograd {

bool Variable::has_hooks() const {
  return std::ranges::any_of(hooks, [](const auto& hook) { return !hook.expired(); });
}

void Variable::accumulate(Tensor gradient) {
  {
    static constinit Mutex mutex;  // Passes on several threads may reach one parameter.
    const std::lock_guard lock(mutex);
    if (!grad.defined()) {
      // A leaf's gradient is laid out like the leaf, so that an optimizer streams through both.
      const TensorType layout = is_leaf && is_dense(history->base.type)
                                    ? history->base.type
                                    : TensorType::contiguous(gradient.dtype(), gradient.sizes());
      grad = claim_or_copy(std::move(gradient), layout);
    } else if (context().grad_enabled || grad.requires_grad()) {
      grad = grad + gradient;
    } else {
      add_in_place(grad, gradient);
    }
  }
  if (hooks.empty()) return;
  const ContextScope scope;
  for (const auto& held : std::vector(hooks)) {  // One of them may add another.
    if (const auto hook = held.lock()) (*hook)();
  }
}

std::shared_ptr<History>& history_of(const Tensor& x) {
  return x.variable() && x.variable()->history ? x.variable()->history : x.storage()->history();
}

Variable& variable_of(const Tensor& x) {
  if (!x.variable()) x.variable() = std::make_shared<Variable>();
  return *x.variable();
}

Edge edge_of(const Tensor& x) {
  if (!x.requires_grad()) return {};
  const History& history = *history_of(x);
  Variable& variable = variable_of(x);
  if (variable.edits == history.edits) return variable.edge;

  const Region region = Region::of(x);
  variable.edge =
      region == history.base && !variable.is_view ? history.edge : view_edge(history.edge, history.base, region);
  variable.edits = history.edits;
  if (variable.retains_grad) variable.edge.grad_fn->keepers().push_back({x.variable(), variable.edge.result});
  return variable.edge;
}

void start_family(const Tensor& x, Edge edge) {
  x.variable() = std::make_shared<Variable>();
  x.variable()->history = std::make_shared<History>(History{edge, Region::of(x)});
  x.variable()->edge = std::move(edge);
}

Tensor with_edge(const Tensor& x, Edge edge) {
  Tensor handle(x.storage(), x.type(), x.offset());
  start_family(handle, std::move(edge));
  return handle;
}

void retain_grad(const Tensor& x) {
  check(x.requires_grad(), "the {} tensor doesn't require gradients, so it has none to retain", x.type());
  const Edge edge = edge_of(x);
  if (x.is_leaf() || std::exchange(x.variable()->retains_grad, true)) return;
  edge.grad_fn->keepers().push_back({x.variable(), edge.result});
}

}  // namespace autograd

bool is_grad_enabled() { return context().grad_enabled; }

void set_grad_enabled(bool enabled) { context().grad_enabled = enabled; }

bool Tensor::requires_grad() const {
  const autograd::History* history = autograd::history_of(*this).get();
  return history != nullptr && history->edge.grad_fn != nullptr &&
         ops::real_dtype(dtype()) == ops::real_dtype(history->base.type.dtype);
}

const Tensor& Tensor::requires_grad_(bool required) const {
  storage()->saved_as_trainable = false;
  if (required == requires_grad()) return *this;
  check(is_leaf(), "the {} tensor was computed from others that require gradients. Use detach() to cut it off", type());
  check(autograd::is_differentiable(dtype()), "only floating-point tensors can require gradients, but this one is {}",
        type());
  storage()->invalidate_plans();
  if (!required) {
    variable()->history->edge = variable()->edge = {};
    variable()->history->of_leaf = variable()->is_leaf = false;
    return *this;
  }
  const std::shared_ptr<autograd::Variable> earlier = variable();
  autograd::start_family(*this, {std::make_shared<autograd::GradFn>()});
  variable()->edge.grad_fn->keepers().push_back({variable(), 0});
  variable()->history->of_leaf = variable()->is_leaf = true;
  if (earlier == nullptr) return *this;
  variable()->grad = earlier->grad;
  variable()->hooks = earlier->hooks;
  return *this;
}

bool Tensor::is_leaf() const { return !requires_grad() || (variable() && variable()->is_leaf); }

Tensor Tensor::grad() const { return variable() ? variable()->grad : Tensor(); }

void Tensor::set_grad(const Tensor& gradient) const {
  if (gradient.defined()) {
    check(gradient.dtype() == dtype() && gradient.sizes() == sizes(), "a {} tensor can't have a {} gradient", type(),
          gradient.type());
    check(gradient.identity() != identity(), "a tensor can't be its own gradient");
  }
  if (gradient.defined() || variable()) autograd::variable_of(*this).grad = gradient;
}

Tensor Tensor::detach() const { return ops::call("aten::detach", *this); }

void Tensor::backward(const Tensor& gradient, bool retain_graph, bool create_graph) const {
  autograd::backward(
      {*this}, {},
      {.gradients = {gradient}, .retain_graph = retain_graph || create_graph, .create_graph = create_graph});
}

}  // namespace rush
