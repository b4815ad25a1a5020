#include "ops/autograd/backward_pass.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/context.h"
#include "base/settings.h"
#include "core/storage.h"
#include "ops/autograd/variable.h"

namespace rush::autograd {

BackwardPass::BackwardPass(std::vector<Edge> roots, std::vector<Edge> targets)
    : roots_(std::move(roots)), targets_(std::move(targets)), captured_(targets_.size()) {
  find_nodes();
  for (size_t i = 0; i < targets_.size(); ++i) visits_[targets_[i].grad_fn.get()].targets.push_back(i);
  for (const GradFn* grad_fn : grad_fns_) {
    Visit& visit = visits_.at(grad_fn);
    const auto is_wanted = [&](const Edge& input) { return sum_for(input) != nullptr; };
    if (targets_.empty() || !visit.targets.empty() || std::ranges::any_of(grad_fn->inputs(), is_wanted)) {
      visit.sums.resize(grad_fn->result_count());
    }
  }
}

void BackwardPass::find_nodes() {
  // A grad_fn that is older than every target can't lead to one.
  uint64_t oldest = targets_.empty() ? 0 : UINT64_MAX;
  for (const Edge& target : targets_) oldest = std::min(oldest, target.grad_fn->number());
  const auto reach = [&](const Edge& edge) {
    GradFn* grad_fn = edge.grad_fn.get();
    if (grad_fn != nullptr && grad_fn->number() >= oldest && visits_.try_emplace(grad_fn).second)
      grad_fns_.push_back(grad_fn);
  };
  std::ranges::for_each(roots_, reach);
  for (size_t done = 0; done < grad_fns_.size();) std::ranges::for_each(grad_fns_[done++]->inputs(), reach);
  std::ranges::sort(grad_fns_, {}, &GradFn::number);
}

GradientSum* BackwardPass::sum_for(const Edge& edge) {
  const auto found = visits_.find(edge.grad_fn.get());
  return found == visits_.end() || found->second.sums.empty() ? nullptr : &found->second.sums[edge.result];
}

void BackwardPass::run(std::vector<Tensor> gradients, bool retain_graph) {
  const ContextScope scope;
  for (size_t i = 0; i < roots_.size(); ++i) {
    if (GradientSum* sum = sum_for(roots_[i])) sum->add(std::move(gradients[i]));
  }
  const int given = context().threads;
  for (const auto& next : std::views::reverse(grad_fns_)) {
    GradFn& grad_fn = *next;
    context().threads = given != 0 ? given : grad_fn.threads();
    context().winograd = grad_fn.winograd();
    context().tf32 = grad_fn.tf32();
    visit(grad_fn, retain_graph);
  }
}

void BackwardPass::visit(GradFn& grad_fn, bool retain_graph) {
  Visit& visit = visits_.at(&grad_fn);
  std::vector<Tensor> gradients(visit.sums.size());
  std::ranges::transform(visit.sums, gradients.begin(), &GradientSum::take);
  if (std::ranges::none_of(gradients, &Tensor::defined)) return;

  for (const size_t target : visit.targets) captured_[target] = gradients[targets_[target].result];
  for (const auto& [keeper, result] : grad_fn.keepers()) {
    std::shared_ptr<Variable> variable = keeper.lock();
    if (targets_.empty() && variable != nullptr && variable->edge.grad_fn.get() == &grad_fn &&
        gradients[result].defined()) {
      deposits_.push_back({std::move(variable), gradients[result]});
    }
  }

  std::vector<GradientSum*> sums(grad_fn.inputs().size());
  std::ranges::transform(grad_fn.inputs(), sums.begin(), [&](const Edge& input) { return sum_for(input); });
  if (std::ranges::count(sums, nullptr) == std::ssize(sums)) return;
  context().device = std::ranges::find_if(gradients, &Tensor::defined)->storage()->device();
  grad_fn.backward(gradients, sums);
  if (!retain_graph) grad_fn.release();
}

}  // namespace rush::autograd
