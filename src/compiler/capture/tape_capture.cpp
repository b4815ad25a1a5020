#include "compiler/capture/tape_capture.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "compiler/capture/plan_end.h"
#include "ops/autograd/variable.h"

namespace rush::compiler {
namespace {

using autograd::Edge;
using autograd::edge_of;
using autograd::GradFn;

[[noreturn]] void leave_to_tape(std::string reason) { throw PlanEnd{std::move(reason), PlanEnd::Cause::Gradients}; }

/// Those of the tensors that the roots lead to.
std::vector<Tensor> reached_among(std::vector<Tensor> tensors, std::span<const Edge> roots) {
  const std::vector<GradFn*> reached = autograd::grad_fns_before(roots);
  std::erase_if(tensors, [&](const Tensor& x) {
    return !x.requires_grad() ||
           !std::ranges::binary_search(reached, edge_of(x).grad_fn->number(), {}, &GradFn::number);
  });
  return tensors;
}

}  // namespace

bool TapeCapture::is_outside(const Tensor& x) const {
  return x.storage()->is_weight() || importer_.input_of(*x.storage());
}

/// None for a tensor that isn't a placeholder.
Tracking TapeCapture::tracking_on_entry(const Tensor& x) const {
  const std::optional<size_t> read = importer_.read_behind(x);
  return read ? importer_.guards().reads[*read].tracking : Tracking::None;
}

void TapeCapture::before_taping(const Tensor& x, Recorder::Taping use) {
  if (use == Recorder::Taping::Opaque) throw PlanEnd{"it needs the values in a tensor"};
  if (use == Recorder::Taping::Written && is_outside(x))
    leave_to_tape("it writes, with gradients, to a tensor from outside the plan");
  if (x.storage()->is_weight() && x.requires_grad())
    leave_to_tape("it needs the gradient of a weight that it had fetched with gradients disabled");
  is_active_ = true;
  emitter_.expect_saved_tensors();
}

/// Makes sure that the tensor's `grad()` is all the region's doing.
void TapeCapture::require_own_gradient(const Tensor& x) {
  const std::optional<size_t> read = importer_.read_behind(x);
  if (x.storage()->is_weight() || (read && importer_.found(*read).tensor().variable()) ||
      tracking_on_entry(x) != Tracking::None)
    leave_to_tape("it uses the gradient of a tensor from outside the plan");
  std::vector<size_t>& untouched = importer_.guards().untouched;
  if (read && std::ranges::count(untouched, *read) == 0) untouched.push_back(*read);
}

/// The placeholders that a backward pass from these outputs would reach.
std::vector<Tensor> TapeCapture::inputs_before(const Value& outputs) const {
  std::vector<Edge> roots;
  for_each_tensor(outputs, [&](const Tensor& y) {
    if (y.storage()->is_weight()) leave_to_tape("it takes the gradient of a weight");
    roots.push_back(edge_of(y));
  });
  return reached_among(importer_.inputs(), roots);
}

/// An input that was computed may lead to any other tensor from outside, along a path that the region can't see.
void TapeCapture::require_paths_inside(const Value& outputs, const Value& targets) const {
  const std::vector<Tensor> reached = inputs_before(outputs);
  for_each_tensor(targets, [&](const Tensor& target) {
    const auto may_lead_there = [&](const Tensor& x) {
      return tracking_on_entry(x) == Tracking::Computed && x.identity() != target.identity();
    };
    if (target.storage()->is_weight() ||
        (tracking_on_entry(target) != Tracking::None && std::ranges::any_of(reached, may_lead_there)))
      leave_to_tape("it takes a gradient through calls that came before the plan");
  });
}

/// A pass inside the region would go by the hooks of the tensors from outside.
void TapeCapture::require_unwatched(const Value& outputs) {
  for (const Tensor& input : inputs_before(outputs)) {
    const std::optional<size_t> read = importer_.read_behind(input);
    if (!read || tracking_on_entry(input) == Tracking::None) continue;
    if (autograd::is_watched(importer_.found(*read).tensor()))
      leave_to_tape("it takes the gradient of a tensor that has a hook or retains its gradient");
    importer_.guards().unwatched.push_back(*read);
  }
}

bool TapeCapture::admits(const ops::Operator& op, ops::Args args) {
  const std::string& name = op.name();
  if (name == "aten::grad") {
    require_paths_inside(args[0], args[1]);
    require_unwatched(args[0]);
  } else if (name == "aten::backward") {
    for (const Tensor& input : inputs_before(args[0])) require_own_gradient(input);
  } else if (name == "rush::require_grad") {
    const Tensor& x = args[0].tensor();
    if (x.storage()->is_weight() || tracking_on_entry(x) != Tracking::None)
      leave_to_tape("it changes whether a tensor from outside the plan requires gradients");
  } else if (name == "prim::grad" || name == "aten::retain_grad" || name == "aten::retains_grad") {
    require_own_gradient(args[0].tensor());
  } else if (name != "aten::is_leaf" || args[0].tensor().storage()->is_weight()) {
    return false;
  }
  is_active_ = true;
  emitter_.expect_saved_tensors();
  return true;
}

std::optional<TapeEffects> TapeCapture::finish() {
  if (!is_active_) return std::nullopt;
  TapeEffects effects;
  std::vector<Edge> roots;
  export_leaves(effects);
  export_results(effects, roots);
  effects.root_count = roots.size();

  std::vector<Tensor> candidates = importer_.inputs();
  for (const size_t value : effects.new_leaves) {
    const Tensor& leaf = exporter_.effects().values[value].like.tensor();
    if (!importer_.read_behind(leaf)) candidates.push_back(leaf);
  }
  std::vector<Edge> sources;
  for (const Tensor& x : reached_among(std::move(candidates), roots)) {
    effects.sources.push_back({exporter_.export_value(x), x.is_leaf()});
    sources.push_back(edge_of(x));
  }
  std::vector<Tensor> saved;
  std::optional<autograd::TapePattern> pattern = autograd::TapePattern::of(roots, sources, saved);
  if (!pattern) leave_to_tape("the gradient of one of its operators can't be compiled");
  effects.pattern = std::move(*pattern);
  export_saved(effects, saved);
  return effects;
}

/// The leaves that the region has made, and what its backward passes have put in any tensor's `grad()`.
void TapeCapture::export_leaves(TapeEffects& effects) {
  for (const Tensor& input : importer_.inputs()) {
    if (input.variable() && tracking_on_entry(input) == Tracking::None) exporter_.export_value(input);
  }
  const std::vector<Reconstruction>& values = exporter_.effects().values;
  for (size_t value = 0; value < values.size(); ++value) {
    if (values[value].kind == Reconstruction::Kind::Fixed || !values[value].like.is_tensor()) continue;
    const Tensor x = values[value].like.tensor();
    if (tracking_of(x) == Tracking::Leaf && tracking_on_entry(x) == Tracking::None) effects.new_leaves.push_back(value);
    if (x.grad().defined()) effects.gradients.push_back({value, exporter_.export_value(x.grad())});
  }
}

void TapeCapture::export_results(TapeEffects& effects, std::vector<Edge>& roots) {
  std::map<std::pair<const GradFn*, size_t>, size_t> root_numbers;
  const auto root_for = [&](const Edge& edge) {
    const auto [entry, is_new] = root_numbers.emplace(std::pair(edge.grad_fn.get(), edge.result), roots.size());
    if (is_new) roots.push_back(edge);
    return entry->second;
  };
  std::unordered_map<const autograd::History*, Tensor> heads;
  const auto note_head = [&](const Tensor& x) { heads.emplace(autograd::history_of(x).get(), x); };
  const std::vector<Reconstruction>& values = exporter_.effects().values;
  std::ranges::for_each(importer_.inputs(), note_head);
  for (const size_t value : effects.new_leaves) note_head(values[value].like.tensor());

  std::unordered_map<const autograd::History*, size_t> families;
  for (size_t value = 0; value < values.size(); ++value) {
    using enum Reconstruction::Kind;
    if (values[value].kind != InputView && values[value].kind != OutputView) continue;
    const Tensor x = values[value].like.tensor();
    if (tracking_of(x) != Tracking::Computed) continue;
    const autograd::History& history = *autograd::history_of(x);
    const auto [family, is_new] = families.emplace(&history, effects.families.size());
    if (const auto head = heads.find(&history); is_new) {
      effects.families.push_back(head != heads.end()
                                     ? TapeEffects::Family{exporter_.export_value(head->second)}
                                     : TapeEffects::Family{{}, history.base, root_for(history.edge), history.of_leaf});
    }
    const size_t root = root_for(edge_of(x));
    effects.results.push_back({value, family->second, root, x.variable()->is_view, x.variable()->retains_grad});
  }
}

void TapeCapture::export_saved(TapeEffects& effects, const std::vector<Tensor>& saved) {
  emitter_.write_back();
  std::vector<Value> kept;
  for (const Tensor& x : saved) {
    TapeEffects::Saved& where = effects.saved.emplace_back();
    if (!x.defined()) continue;
    const Tensor contents = emitter_.current(x);
    where.is_input = importer_.input_of(*x.storage()).has_value();
    if (where.is_input || emitter_.is_output(*x.storage())) {
      where.value = exporter_.export_value(autograd::with_edge(x, {}));
    } else if (contents.storage()->is_weight()) {
      where.value = exporter_.export_value(contents);
    } else if (is_constant(contents)) {
      where.constant = contents;
    } else {
      where.kept = kept.size();
      kept.emplace_back(contents);
    }
  }
  if (!kept.empty()) emitter_.keep(std::move(kept));
}

}  // namespace rush::compiler
