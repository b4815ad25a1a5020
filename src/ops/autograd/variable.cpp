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
namespace {

constinit Mutex grad_mutex;  // Passes on several threads may reach one parameter.

/// Gives the tensor's variable a new grad_fn, and a family of its own.
void start_leaf(const Tensor& x) {
  Variable& variable = variable_of(x);
  variable.edge = {std::make_shared<GradFn>()};
  variable.edge.grad_fn->keepers().push_back({x.variable(), 0});
  variable.edge.grad_fn->hooks() = variable.leaf_hooks;
  variable.history = std::make_shared<History>(History{variable.edge, Region::of(x), /*of_leaf=*/true});
  variable.edits = 0;
  variable.is_leaf = true;
  variable.is_view = variable.retains_grad = false;
}

}  // namespace

Variable::~Variable() {
  // A gradient with a history may lead back to the grad_fn, and then neither would ever be freed.
  if (!is_leaf || !grad.defined() || grad.requires_grad() || edge.grad_fn == nullptr) return;
  const std::lock_guard lock(grad_mutex);
  edge.grad_fn->keepers().front().orphaned_grad = std::move(grad);
}

void accumulate_orphaned(GradFn::Keeper& keeper, const Tensor& gradient) {
  const std::lock_guard lock(grad_mutex);
  const Tensor& grad = keeper.orphaned_grad;
  if (grad.defined() && !context().grad_enabled && grad.sizes() == gradient.sizes()) add_in_place(grad, gradient);
}

bool Variable::has_hooks() const {
  return std::ranges::any_of(hooks, [](const auto& hook) { return !hook.expired(); });
}

void Variable::accumulate(Tensor gradient) {
  {
    const std::lock_guard lock(grad_mutex);
    if (grad.defined()) {
      check(grad.sizes() == gradient.sizes() && grad.dtype() == gradient.dtype(),
            "a {} gradient can't be added to a {} grad. Set that to None first", gradient.type(), grad.type());
    }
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

bool is_data(const Tensor& x) { return x.variable() && x.variable()->history && x.variable()->history->is_data; }

bool is_watched(const Tensor& x) {
  const Variable* variable = x.variable().get();
  if (variable == nullptr || variable->edge.grad_fn == nullptr) return false;
  const auto is_live = [](const GradFn::Hook& hook) { return *hook.function != nullptr; };
  return variable->retains_grad || std::ranges::any_of(variable->edge.grad_fn->hooks(), is_live);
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

Tensor data(const Tensor& x) { return ops::call("prim::data", x); }

void set_data(const Tensor& x, const Tensor& value) {
  check<UnsupportedError>(context().tracer == nullptr, "a trace can't record an assignment to data. Use copy_");
  if (x.storage() == value.storage() && x.offset() == value.offset() && x.type() == value.type()) return;
  const Edge edge = edge_of(x);
  const bool is_alike = x.sizes() == value.sizes() && x.dtype() == value.dtype();
  check(edge.grad_fn == nullptr || is_alike || (x.is_leaf() && is_differentiable(value.dtype())),
        "the {} tensor requires gradients, so its data can't become {}", x.type(), value.type());

  if (x.storage()->role() != Storage::Role::None) value.storage()->hold_as(x.storage()->role());
  x.storage()->invalidate_plans();
  const std::shared_ptr<Variable> variable = std::exchange(x.variable(), std::make_shared<Variable>());
  x.variable()->history = std::make_shared<History>();  // `rebind` would make a leaf anew.
  x.rebind(with_edge(value, {}));
  if (variable == nullptr) return;
  x.variable() = variable;
  if (variable->is_leaf && !is_alike) return start_leaf(x);
  variable->history = std::make_shared<History>(History{edge, Region::of(x), variable->is_leaf});
  variable->edge = edge;
  variable->edits = 0;
  variable->is_view = false;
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
  if (variable().use_count() > 1) variable() = std::make_shared<autograd::Variable>(*variable());  // After `rebind`.
  autograd::start_leaf(*this);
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
