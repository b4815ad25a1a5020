#include "ops/autograd/backward_pass.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/context.h"
#include "base/settings.h"
#include "core/storage.h"
#include "ops/autograd/variable.h"

namespace rush::autograd {
namespace {

/// Null unless the tensor lives, and still takes its gradient from that grad_fn.
std::shared_ptr<Variable> variable_at(const GradFn& grad_fn, const GradFn::Keeper& keeper) {
  std::shared_ptr<Variable> variable = keeper.variable.lock();
  const bool is_current = variable && variable->edge.grad_fn && variable->edge.grad_fn->number() == grad_fn.number();
  return is_current ? variable : nullptr;
}

}  // namespace

BackwardPass::BackwardPass(std::vector<Edge> roots, std::vector<Edge> targets)
    : roots_(std::move(roots)), targets_(std::move(targets)), captured_(targets_.size()) {
  find_nodes();
  for (size_t i = 0; i < targets_.size(); ++i) {
    if (Visit* visit = visit_for(targets_[i])) visit->targets.push_back(i);
  }
  const auto is_wanted = [&](const Edge& input) { return sum_for(input) != nullptr; };
  for (Visit* visit : order_) {
    if (targets_.empty() || !visit->targets.empty() || std::ranges::any_of(visit->grad_fn->inputs(), is_wanted)) {
      visit->sums.resize(visit->grad_fn->result_count());
    }
  }
  has_hooks_ = targets_.empty() && count_awaited_edges();
}

void BackwardPass::find_nodes() {
  // A grad_fn that is older than every target can't lead to one.
  uint64_t oldest = targets_.empty() ? 0 : UINT64_MAX;
  for (const Edge& target : targets_) oldest = std::min(oldest, target.grad_fn->number());
  const auto reach = [&](const Edge& given) {
    const Edge& edge = GradFn::destination(given);
    if (edge.grad_fn == nullptr || edge.grad_fn->number() < oldest) return;
    const auto [entry, is_new] = visits_.try_emplace(edge.grad_fn->number());
    if (!is_new) return;
    Visit& visit = *order_.emplace_back(&entry->second);
    visit.whole = edge.grad_fn->whole();
    visit.grad_fn = (visit.whole ? visit.whole : edge.grad_fn).get();
  };
  std::ranges::for_each(roots_, reach);
  for (size_t done = 0; done < order_.size();) std::ranges::for_each(order_[done++]->grad_fn->inputs(), reach);
  std::ranges::sort(order_, {}, [](const Visit* visit) { return visit->grad_fn->number(); });
}

BackwardPass::Visit* BackwardPass::visit_for(const Edge& edge) {
  const auto found =
      edge.grad_fn != nullptr ? visits_.find(GradFn::destination(edge).grad_fn->number()) : visits_.end();
  return found != visits_.end() ? &found->second : nullptr;
}

GradientSum* BackwardPass::sum_for(const Edge& edge) {
  Visit* visit = visit_for(edge);
  return visit == nullptr || visit->sums.empty() ? nullptr : &visit->sums[GradFn::destination(edge).result];
}

/// Says whether there are any. Leaves are the oldest grad_fns, so in their turn they would all come last.
bool BackwardPass::count_awaited_edges() {
  const auto has_hooks = [](const Visit* visit) {
    GradFn& grad_fn = *visit->grad_fn;
    return std::ranges::any_of(grad_fn.keepers(), [&](const GradFn::Keeper& keeper) {
      const std::shared_ptr<Variable> variable = variable_at(grad_fn, keeper);
      return variable && variable->is_leaf && variable->has_hooks();
    });
  };
  if (std::ranges::none_of(order_, has_hooks)) return false;
  for (const Visit* visit : order_) {
    for (const Edge& input : visit->grad_fn->inputs()) {
      if (Visit* source = visit_for(input); source != nullptr && has_hooks(source)) ++source->awaited;
    }
  }
  return true;
}

void BackwardPass::run(std::vector<Tensor> gradients, bool retain_graph) {
  const ContextScope scope;
  for (size_t i = 0; i < roots_.size(); ++i) {
    if (GradientSum* sum = sum_for(roots_[i])) sum->add(std::move(gradients[i]));
  }
  const int given = context().threads;
  for (Visit* visit : std::views::reverse(order_)) {
    context().threads = given != 0 ? given : visit->grad_fn->threads();
    context().winograd = visit->grad_fn->winograd();
    context().tf32 = visit->grad_fn->tf32();
    serve(*visit, retain_graph);
  }
}

void BackwardPass::serve(Visit& visit, bool retain_graph) {
  GradFn& grad_fn = *visit.grad_fn;
  const std::vector<Edge>& inputs = grad_fn.inputs();
  std::vector<bool> is_finished(has_hooks_ ? inputs.size() : 0);
  const auto finish_input = [&](size_t input) {
    if (!is_finished[input]) finish(inputs[input]);
    is_finished[input] = true;
  };

  std::vector<Tensor> gradients(visit.sums.size());
  std::ranges::transform(visit.sums, gradients.begin(), &GradientSum::take);
  if (const auto given = std::ranges::find_if(gradients, &Tensor::defined); given != gradients.end()) {
    std::vector<size_t> observed;
    observed.reserve(visit.targets.size());
    std::vector<std::shared_ptr<Variable>> keepers;
    for (const size_t target : visit.targets) observed.push_back(targets_[target].result);
    for (const GradFn::Keeper& keeper : grad_fn.keepers()) {
      std::shared_ptr<Variable> variable = variable_at(grad_fn, keeper);
      if (variable == nullptr || (variable->is_leaf && !targets_.empty())) continue;
      keepers.push_back(std::move(variable));
      observed.push_back(keeper.result);
    }
    std::vector<Tensor> totals(observed.size());
    std::vector<GradientSum*> sums(inputs.size());
    std::ranges::transform(inputs, sums.begin(), [&](const Edge& input) { return sum_for(input); });

    context().device = given->storage()->device();
    GradFn::Request request{gradients, sums, observed, totals, retain_graph};
    if (has_hooks_) request.finish = finish_input;
    const std::vector<GradFn::Hook> hooks = grad_fn.hooks();  // One of them may add another.
    request.hooks = hooks;
    grad_fn.serve(request);
    if (targets_.empty() && inputs.empty() && keepers.empty() && !grad_fn.keepers().empty())
      accumulate_orphaned(grad_fn.keepers().front(), gradients[0]);
    gradients.clear();

    for (size_t i = 0; i < visit.targets.size(); ++i) captured_[visit.targets[i]] = std::move(totals[i]);
    for (size_t i = 0; i < keepers.size(); ++i) {
      Tensor& total = totals[visit.targets.size() + i];
      if (!total.defined()) continue;
      keepers[i]->has_hooks() ? keepers[i]->accumulate(std::move(total))
                              : deposits_.push_back({std::move(keepers[i]), std::move(total)});
    }
  }
  for (size_t input = 0; input < is_finished.size(); ++input) finish_input(input);
}

void BackwardPass::finish(const Edge& edge) {
  Visit* leaf = visit_for(edge);
  if (leaf == nullptr || leaf->awaited == 0) return;
  if (--leaf->awaited > 0) return;
  const ContextScope scope;
  serve(*leaf, /*retain_graph=*/true);
}

}  // namespace rush::autograd
