#include "compiler/gradients/compiled_tape.h"

#include <algorithm>
#include <utility>

#include "base/context.h"
#include "compiler/constants/evaluate.h"
#include "ops/autograd/gradient_sum.h"
#include "ops/autograd/saved.h"
#include "ops/autograd/variable.h"
#include "rushlight/autograd/autograd.h"

namespace rush::compiler {

using autograd::Edge;
using autograd::GradFn;

/// What one run of the forward plan has left for its backward passes.
class CompiledTape::Run {
 public:
  Run(std::shared_ptr<const CompiledTape> tape, std::span<const Tensor> saved, uint64_t number)
      : tape_(std::move(tape)), is_released_(tape_->effects_.pattern.step_count()) {
    for (const Tensor& x : saved)
      saved_.push_back(x.defined() ? std::make_unique<autograd::Saved>(x, number) : nullptr);
  }

  void serve(const GradFn::Request& request, std::span<const Edge> sources) {
    std::vector<Tensor> saved(saved_.size());
    for (size_t i = 0; i < saved.size(); ++i) saved[i] = saved_[i] != nullptr ? saved_[i]->if_intact() : Tensor();
    std::optional<std::vector<bool>> released;
    if (!context().grad_enabled && context().recorder == nullptr && request.hooks.empty())
      released = tape_->backward_plans_.run(request, saved, is_released_);
    if (!released) released = interpret(request, std::move(saved), sources);
    if (!request.retain_graph) release(std::move(*released));
  }

  std::vector<std::weak_ptr<GradFn>> grad_fns;  // By group.

 private:
  /// For a pass that is itself taped, meets hooks or has no plan. If a saved tensor has gone, this is what says so.
  std::vector<bool> interpret(const GradFn::Request& request, std::vector<Tensor> saved,
                              std::span<const Edge> sources) const {
    const TapeEffects& effects = tape_->effects_;
    for (size_t i = 0; i < saved.size(); ++i) {
      if (effects.saved[i].constant.defined()) saved[i] = evaluate(effects.saved[i].constant);
    }
    PatternWalk walk(effects, saved, is_released_, request, request.retain_graph);
    for (size_t i = 0; i < sources.size(); ++i) {
      if (walk.of_sources[i].defined()) request.sums[i]->add(std::move(walk.of_sources[i]));
    }
    std::ranges::move(walk.of_observed, request.totals.begin());

    // Gradients of a higher order must arrive where the caller's tensors expect them.
    for (size_t root = 0; root < effects.root_count; ++root) {
      const Edge& inner = walk.tape.roots[root];
      inner.grad_fn->redirect(inner.result, {grad_fns[tape_->group_of_root_[root]].lock(), root});
    }
    for (size_t i = 0; i < sources.size(); ++i) walk.sources[i].grad_fn->redirect(0, sources[i]);
    return walk.released_steps();
  }

  void release(std::vector<bool> steps) {
    is_released_ = std::move(steps);
    std::vector<bool> is_needed(saved_.size());
    for (size_t step = 0; step < is_released_.size(); ++step) {
      if (is_released_[step]) continue;
      for (const size_t place : tape_->effects_.pattern.saved_by(step)) is_needed[place] = true;
    }
    for (size_t i = 0; i < saved_.size(); ++i) {
      if (!is_needed[i]) saved_[i] = nullptr;
    }
  }

  std::shared_ptr<const CompiledTape> tape_;
  std::vector<std::unique_ptr<autograd::Saved>> saved_;
  std::vector<bool> is_released_;  // By step.
};

/// Its results are the roots, and its inputs the sources. Those of other groups are left out.
class CompiledTape::RunGradFn final : public GradFn {
 public:
  RunGradFn(std::shared_ptr<Run> run, std::vector<Edge> sources, size_t root_count, uint64_t number)
      : GradFn(std::move(sources), root_count, number), run_(std::move(run)) {}

  void serve(const Request& request) override { run_->serve(request, inputs()); }

  std::shared_ptr<GradFn> whole() override {
    if (run_->grad_fns.size() == 1) return nullptr;
    std::vector<Edge> sources(inputs().size());
    std::vector<Keeper> all_keepers;
    std::vector<Hook> all_hooks;
    for (const std::weak_ptr<GradFn>& each : run_->grad_fns) {
      const std::shared_ptr<GradFn> part = each.lock();
      if (part == nullptr) continue;
      for (size_t i = 0; i < sources.size(); ++i) {
        if (part->inputs()[i].grad_fn != nullptr) sources[i] = part->inputs()[i];
      }
      all_keepers.insert(all_keepers.end(), part->keepers().begin(), part->keepers().end());
      all_hooks.insert(all_hooks.end(), part->hooks().begin(), part->hooks().end());
    }
    const ContextScope scope;
    context().threads = threads();
    context().winograd = winograd();
    context().tf32 = tf32();
    const auto joined = std::make_shared<RunGradFn>(run_, std::move(sources), result_count(), number());
    joined->keepers() = std::move(all_keepers);
    joined->hooks() = std::move(all_hooks);
    return joined;
  }

 private:
  std::shared_ptr<Run> run_;
};

CompiledTape::CompiledTape(TapeEffects effects, Kept kept, const Target& target, std::shared_ptr<Resources> resources)
    : effects_(std::move(effects)),
      kept_(std::move(kept)),
      device_(target.backend->device()),
      resources_(std::move(resources)),
      constants_(resources_->pool),
      backward_plans_(effects_, target, *resources_) {
  // These are computed now, since their weights may have changed by the time of a backward pass.
  for (const TapeEffects::Saved& saved : effects_.saved) {
    if (saved.constant.defined()) constants_.address_of(saved.constant);
  }
  form_groups();
}

void CompiledTape::form_groups() {
  std::vector<std::vector<bool>> by_root(effects_.root_count, std::vector<bool>(effects_.sources.size(), true));
  for (size_t source = 0; source < effects_.sources.size(); ++source) {
    if (effects_.sources[source].is_leaf) continue;
    const std::vector<bool> reaches = effects_.pattern.roots_that_reach(source);
    for (size_t root = 0; root < by_root.size(); ++root) by_root[root][source] = reaches[root];
  }
  for (std::vector<bool>& has_source : by_root) {
    group_of_root_.push_back(std::ranges::find(groups_, has_source, &Group::has_source) - groups_.begin());
    if (group_of_root_.back() == groups_.size()) groups_.push_back({std::move(has_source)});
  }
}

void CompiledTape::allocate_kept(std::vector<std::shared_ptr<Storage>>& outputs) const {
  for (const int64_t size : kept_.buffer_sizes)
    outputs.push_back(device_ == nullptr ? resources_->blocks->allocate(size) : Storage::allocate(size, device_));
}

std::vector<Tensor> CompiledTape::find_saved(std::span<const Value> made,
                                             std::span<const std::shared_ptr<Storage>> kept) const {
  std::vector<Tensor> tensors(effects_.saved.size());
  std::ranges::transform(effects_.saved, tensors.begin(), [&](const TapeEffects::Saved& saved) {
    if (!saved.kept) return saved.value ? made[*saved.value].tensor() : Tensor();
    const Kept::View& view = kept_.views[*saved.kept];
    return Tensor(kept[view.buffer], view.type, view.offset);
  });
  return tensors;
}

void CompiledTape::attach(std::span<const Value> made, std::span<const std::shared_ptr<Storage>> outputs,
                          bool has_failed) const {
  for (const size_t leaf : effects_.new_leaves) made[leaf].tensor().requires_grad_();

  std::vector<std::shared_ptr<GradFn>> grad_fns;
  if (!groups_.empty()) {
    std::vector<Edge> sources;
    sources.reserve(effects_.sources.size());
    for (const TapeEffects::Source& source : effects_.sources)
      sources.push_back(autograd::edge_of(made[source.value].tensor()));
    const uint64_t number = GradFn::take_number();
    const auto run = std::make_shared<Run>(shared_from_this(),
                                           has_failed ? std::vector<Tensor>(effects_.saved.size())
                                                      : find_saved(made, outputs.last(kept_.buffer_sizes.size())),
                                           number);
    for (const Group& group : groups_) {
      std::vector<Edge> own(sources.size());
      for (size_t i = 0; i < own.size(); ++i) own[i] = group.has_source[i] ? sources[i] : Edge();
      run->grad_fns.push_back(
          grad_fns.emplace_back(std::make_shared<RunGradFn>(run, std::move(own), effects_.root_count, number)));
    }
  }
  const auto edge_of_root = [&](size_t root) { return Edge{grad_fns[group_of_root_[root]], root}; };

  std::vector<std::shared_ptr<autograd::History>> histories;
  histories.reserve(effects_.families.size());
  for (const TapeEffects::Family& family : effects_.families) {
    histories.push_back(family.head ? autograd::history_of(made[*family.head].tensor())
                                    : std::make_shared<autograd::History>(
                                          autograd::History{edge_of_root(family.root), family.base, family.of_leaf}));
  }
  for (const TapeEffects::Result& result : effects_.results) {
    const Tensor& x = made[result.value].tensor();
    const std::shared_ptr<autograd::History>& history = histories[result.family];
    autograd::variable_of(x) = {
        .history = history, .edge = edge_of_root(result.root), .edits = history->edits, .is_view = result.is_view};
    if (result.retains_grad) autograd::retain_grad(x);
  }
  if (has_failed) return;
  for (const auto& [value, gradient] : effects_.gradients) made[value].tensor().set_grad(made[gradient].tensor());
}

}  // namespace rush::compiler
