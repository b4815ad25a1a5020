#include "autograd/backward_pass.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "autograd/variable.h"
#include "base/context.h"
#include "base/settings.h"

namespace rush::autograd {

BackwardPass::BackwardPass(std::vector<Edge> roots, std::vector<Edge> targets)
    : roots_(std::move(roots)), targets_(std::move(targets)), captured_(targets_.size()) {
  find_nodes();
  for (size_t i = 0; i < targets_.size(); ++i) visits_[targets_[i].node.get()].targets.push_back(i);
  for (const Node* node : nodes_) {
    Visit& visit = visits_.at(node);
    const auto is_wanted = [&](const Edge& input) { return sum_for(input) != nullptr; };
    if (targets_.empty() || !visit.targets.empty() || std::ranges::any_of(node->inputs(), is_wanted)) {
      visit.sums.resize(node->result_count());
    }
  }
}

void BackwardPass::find_nodes() {
  // A node that is older than every target can't lead to one.
  uint64_t oldest = targets_.empty() ? 0 : UINT64_MAX;
  for (const Edge& target : targets_) oldest = std::min(oldest, target.node->number());
  const auto reach = [&](const Edge& edge) {
    Node* node = edge.node.get();
    if (node != nullptr && node->number() >= oldest && visits_.try_emplace(node).second) nodes_.push_back(node);
  };
  std::ranges::for_each(roots_, reach);
  for (size_t done = 0; done < nodes_.size();) std::ranges::for_each(nodes_[done++]->inputs(), reach);
  std::ranges::sort(nodes_, {}, &Node::number);
}

GradientSum* BackwardPass::sum_for(const Edge& edge) {
  const auto found = visits_.find(edge.node.get());
  return found == visits_.end() || found->second.sums.empty() ? nullptr : &found->second.sums[edge.result];
}

void BackwardPass::run(std::vector<Tensor> gradients, bool retain_graph) {
  const ContextScope scope;
  for (size_t i = 0; i < roots_.size(); ++i) {
    if (GradientSum* sum = sum_for(roots_[i])) sum->add(std::move(gradients[i]));
  }
  ThreadPool* const given = context().pool;
  for (const auto& next : std::views::reverse(nodes_)) {
    Node& node = *next;
    // A tape may outlive the model that made it, and so can't borrow that model's threads.
    context().pool = given != nullptr || node.threads() == 1 ? given : &shared_pool(node.threads());
    context().winograd = node.winograd();
    visit(node, retain_graph);
  }
}

void BackwardPass::visit(Node& node, bool retain_graph) {
  Visit& visit = visits_.at(&node);
  std::vector<Tensor> gradients(visit.sums.size());
  std::ranges::transform(visit.sums, gradients.begin(), &GradientSum::take);
  if (std::ranges::none_of(gradients, &Tensor::defined)) return;

  for (const size_t target : visit.targets) captured_[target] = gradients[targets_[target].result];
  for (const auto& [keeper, result] : node.keepers()) {
    std::shared_ptr<Variable> variable = keeper.lock();
    if (targets_.empty() && variable != nullptr && variable->edge.node.get() == &node && gradients[result].defined()) {
      deposits_.push_back({std::move(variable), gradients[result]});
    }
  }

  std::vector<GradientSum*> sums(node.inputs().size());
  std::ranges::transform(node.inputs(), sums.begin(), [&](const Edge& input) { return sum_for(input); });
  if (std::ranges::count(sums, nullptr) == std::ssize(sums)) return;
  node.backward(gradients, sums);
  if (!retain_graph) node.release();
}

}  // namespace rush::autograd
