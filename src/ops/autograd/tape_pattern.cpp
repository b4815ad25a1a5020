#include "ops/autograd/tape_pattern.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/storage.h"

namespace rush::autograd {
namespace {

/// Numbers the distinct views among some tensors.
class ViewList {
 public:
  explicit ViewList(std::vector<Tensor>& views) : views_(views) {}

  size_t place_of(const Tensor& x) {
    std::vector<size_t>& places = by_storage_[x.defined() ? x.storage().get() : nullptr];
    for (const size_t place : places) {
      if (!x.defined() || (views_[place].offset() == x.offset() && views_[place].type() == x.type())) return place;
    }
    views_.push_back(x);
    return places.emplace_back(views_.size() - 1);
  }

 private:
  std::vector<Tensor>& views_;
  std::unordered_map<const Storage*, std::vector<size_t>> by_storage_;
};

}  // namespace

std::vector<GradFn*> grad_fns_before(std::span<const Edge> roots) {
  std::vector<GradFn*> found;
  std::unordered_set<const GradFn*> seen = {nullptr};
  const auto reach = [&](const Edge& edge) {
    if (seen.insert(edge.grad_fn.get()).second) found.push_back(edge.grad_fn.get());
  };
  std::ranges::for_each(roots, reach);
  for (size_t done = 0; done < found.size();) std::ranges::for_each(found[done++]->inputs(), reach);
  std::ranges::sort(found, {}, &GradFn::number);
  return found;
}

std::optional<TapePattern> TapePattern::of(std::span<const Edge> roots, std::span<const Edge> sources,
                                           std::vector<Tensor>& saved) {
  TapePattern pattern;
  pattern.source_count_ = sources.size();
  std::unordered_map<const GradFn*, size_t> nodes;
  for (size_t i = 0; i < sources.size(); ++i) nodes.emplace(sources[i].grad_fn.get(), i);
  const auto link = [&](const Edge& edge) {
    return edge.grad_fn == nullptr ? Link() : Link{nodes.at(edge.grad_fn.get()), edge.result};
  };

  ViewList views(saved);
  for (const GradFn* grad_fn : grad_fns_before(roots)) {
    if (!nodes.emplace(grad_fn, sources.size() + pattern.steps_.size()).second) continue;
    Step& step = pattern.steps_.emplace_back();
    if (grad_fn->inputs().empty()) continue;
    for (const Edge& input : grad_fn->inputs()) step.inputs.push_back(link(input));
    for (const Tensor& x : grad_fn->saved()) step.saved.push_back(views.place_of(x));
    step.blank = grad_fn->copy(std::vector<Edge>(step.inputs.size()), std::vector<Tensor>(step.saved.size()));
    if (step.blank == nullptr) return std::nullopt;
  }
  for (const Edge& root : roots) pattern.roots_.push_back(link(root));
  return pattern;
}

std::vector<bool> TapePattern::roots_that_reach(size_t source) const {
  std::vector<bool> reaches(source_count_ + steps_.size());
  reaches[source] = true;
  const auto leads_there = [&](const Link& link) { return link.node && reaches[*link.node]; };
  for (size_t i = 0; i < steps_.size(); ++i)
    reaches[source_count_ + i] = std::ranges::any_of(steps_[i].inputs, leads_there);
  std::vector<bool> flags;
  flags.reserve(roots_.size());
  for (const Link& root : roots_) flags.push_back(leads_there(root));
  return flags;
}

TapePattern::Tape TapePattern::make(std::span<const Edge> sources, std::span<const Tensor> saved) const {
  Tape tape;
  tape.steps.reserve(steps_.size());
  const auto edges_of = [&](const std::vector<Link>& links) {
    std::vector<Edge> edges(links.size());
    std::ranges::transform(links, edges.begin(), [&](const Link& link) {
      if (!link.node) return Edge();
      return *link.node < source_count_ ? sources[*link.node]
                                        : Edge{tape.steps[*link.node - source_count_], link.result};
    });
    return edges;
  };
  std::vector<Tensor> own;
  for (const Step& step : steps_) {
    own.clear();
    for (const size_t place : step.saved) own.push_back(saved[place]);
    tape.steps.push_back(step.blank ? step.blank->copy(edges_of(step.inputs), own) : std::make_shared<GradFn>());
  }
  tape.roots = edges_of(roots_);
  return tape;
}

}  // namespace rush::autograd
