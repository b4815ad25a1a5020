#include "compiler/gradients/pattern_walk.h"

#include "ops/autograd/backward_pass.h"

namespace rush::compiler {

PatternWalk::PatternWalk(const TapeEffects& effects, std::span<const Tensor> saved,
                         const std::vector<bool>& is_released, const autograd::GradFn::Request& request,
                         bool retain_graph)
    : sources(effects.sources.size()), of_sources(sources.size()), of_observed(request.observed.size()) {
  for (autograd::Edge& source : sources) source.grad_fn = std::make_shared<autograd::GradFn>();
  tape = effects.pattern.make(sources, saved);
  for (size_t step = 0; step < is_released.size(); ++step) {
    if (is_released[step]) tape.steps[step]->release();
  }
  // One root may be computed from another, so only the steps know a root's whole gradient.
  for (const autograd::GradFn::Hook& hook : request.hooks) {
    const autograd::Edge& root = tape.roots[hook.result];
    root.grad_fn->hooks().push_back({hook.function, root.result});
  }

  std::vector<autograd::Edge> roots;
  std::vector<Tensor> gradients;
  for (size_t root = 0; root < tape.roots.size(); ++root) {
    if (!request.gradients[root].defined()) continue;
    roots.push_back(tape.roots[root]);
    gradients.push_back(request.gradients[root]);
  }
  std::vector<autograd::Edge> targets;
  std::vector<Tensor*> destinations;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (request.sums[i] == nullptr) continue;
    targets.push_back(sources[i]);
    destinations.push_back(&of_sources[i]);
  }
  for (size_t i = 0; i < of_observed.size(); ++i) {
    targets.push_back(tape.roots[request.observed[i]]);
    destinations.push_back(&of_observed[i]);
  }
  if (targets.empty()) return;
  autograd::BackwardPass pass(std::move(roots), std::move(targets));
  pass.run(std::move(gradients), retain_graph);
  for (size_t i = 0; i < destinations.size(); ++i) *destinations[i] = std::move(pass.captured()[i]);
}

std::vector<bool> PatternWalk::released_steps() const {
  std::vector<bool> flags;
  flags.reserve(tape.steps.size());
  for (const std::shared_ptr<autograd::GradFn>& step : tape.steps) flags.push_back(step->is_released());
  return flags;
}

}  // namespace rush::compiler
