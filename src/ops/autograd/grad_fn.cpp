#include "ops/autograd/grad_fn.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/check.h"
#include "base/context.h"
#include "base/parallel.h"
#include "base/try_push_back.h"
#include "core/format.h"

namespace rush::autograd {
namespace {

std::atomic<uint64_t> grad_fns_made;

void run_hook(const GradFn::Hook& hook, Tensor& gradient) {
  const auto function = *hook.function;  // It may remove itself.
  if (!function || !gradient.defined()) return;
  const ContextScope scope;
  const Tensor replacement = function(gradient);
  if (!replacement.defined()) return;
  check(replacement.sizes() == gradient.sizes() && replacement.dtype() == gradient.dtype(),
        "a hook was given a {} gradient, but returned a {} one", gradient.type(), replacement.type());
  gradient = replacement;
}

}  // namespace

GradFn::GradFn(std::vector<Edge> inputs, size_t result_count, uint64_t number)
    : inputs_(std::move(inputs)),
      result_count_(result_count),
      number_(number),
      threads_(thread_count()),
      winograd_(context().winograd),
      tf32_(context().tf32) {}

// Left to their own destructors, the grad_fns of a long tape would overflow the stack.
GradFn::~GradFn() {
  const auto take_over = [&](std::vector<Edge>& edges) {
    for (Edge& edge : edges) try_push_back(inputs_, std::move(edge));
    edges.clear();
  };
  take_over(redirections_);
  while (!inputs_.empty()) {
    const std::shared_ptr<GradFn> next = std::move(inputs_.back().grad_fn);
    inputs_.pop_back();
    if (next.use_count() != 1) continue;
    take_over(next->inputs_);
    take_over(next->redirections_);
  }
}

void GradFn::serve(const Request& request) {
  for (const Hook& hook : request.hooks) run_hook(hook, request.gradients[hook.result]);
  for (size_t i = 0; i < request.observed.size(); ++i) request.totals[i] = request.gradients[request.observed[i]];
  if (std::ranges::count(request.sums, nullptr) == std::ssize(request.sums)) return;
  backward(request.gradients, request.sums);
  if (!request.retain_graph) release();
}

void GradFn::redirect(size_t result, Edge edge) {
  redirections_.resize(result_count_);
  redirections_[result] = std::move(edge);
}

const Edge& GradFn::destination(const Edge& edge) {
  if (edge.grad_fn == nullptr || edge.grad_fn->redirections_.empty()) return edge;
  const Edge& other = edge.grad_fn->redirections_[edge.result];
  return other.grad_fn != nullptr ? destination(other) : edge;
}

uint64_t GradFn::next_number() { return grad_fns_made; }

uint64_t GradFn::take_number() { return grad_fns_made++; }

}  // namespace rush::autograd
