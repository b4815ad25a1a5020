#include "compiler/resizing/resizer.h"

#include <algorithm>
#include <utility>

#include "base/context.h"
#include "base/watchdog.h"

namespace rush::compiler {
namespace {

std::vector<Value> as_values(const std::vector<Tensor>& tensors) { return {tensors.begin(), tensors.end()}; }

/// The emitter allows that where the two parts don't meet, which may not hold at other sizes.
bool reads_own_target(const Instruction& update) {
  int views = 0;
  for_each_tensor(update, [&](const Tensor& x) { views += x.storage() == update.args[0].tensor().storage() ? 1 : 0; });
  return views > 1;
}

}  // namespace

std::shared_ptr<const Resizer> Resizer::between(const Sample& earlier, const Sample& later) try {
  require_match(earlier.guards.is_current() && earlier.end == later.end && earlier.passes_done == later.passes_done);
  return std::shared_ptr<const Resizer>(new Resizer(earlier, later));
} catch (const Mismatch&) {
  return nullptr;
} catch (const Error&) {
  checkpoint();  // Unless it was a timeout, a log has a call that failed inside a composite which went on.
  return nullptr;
}

Resizer::Resizer(const Sample& earlier, const Sample& later) : like_(later) {
  Generaliser generaliser(table_);
  like_.dataflow = {};
  like_.log = nullptr;
  generalise(earlier.guards, later.guards, generaliser);
  replay_ = Replay(*earlier.log, *later.log, generaliser, table_);
  generalise(earlier.dataflow, later.dataflow, generaliser);
  generalise(earlier.effects, later.effects, generaliser);
}

void Resizer::generalise(const Guards& earlier, const Guards& later, Generaliser& generaliser) {
  require_match(earlier.reads.size() == later.reads.size());
  for (size_t i = 0; i < later.reads.size(); ++i) {
    const Read& a = earlier.reads[i];
    const Read& b = later.reads[i];
    require_match(a.test == b.test && a.root == b.root);
    if (b.test == Read::Test::Structure) continue;
    require_match(!b.like.is_object() || identical(a.like, b.like));
    Pattern pattern = generaliser.generalise(a.like, b.like);
    if (pattern.is_fixed) continue;
    require_match(b.test != Read::Test::Weight);
    reads_.emplace_back(Placed{i, std::move(pattern)}, std::exchange(like_.guards.reads[i].test, Read::Test::None));
  }
  // One owner stands for them all, since each plan gets a copy.
  like_.guards.watched = {std::make_shared<const std::vector<std::shared_ptr<const void>>>(later.watched)};
}

void Resizer::generalise(const Effects& earlier, const Effects& later, Generaliser& generaliser) {
  require_match(earlier.values.size() == later.values.size());
  for (size_t i = 0; i < later.values.size(); ++i) {
    const Reconstruction& a = earlier.values[i];
    const Reconstruction& b = later.values[i];
    require_match(a.kind == b.kind && a.index == b.index && a.parts == b.parts);
    // A container is assembled from other values, or else is from outside and so is guarded.
    if (b.like.is_container()) continue;
    if (Pattern pattern = generaliser.generalise(a.like, b.like); !pattern.is_fixed)
      values_.push_back({i, std::move(pattern)});
  }
}

void Resizer::generalise(const Dataflow& earlier, const Dataflow& later, Generaliser& generaliser) {
  require_match(earlier.instructions.size() == later.instructions.size() &&
                earlier.outputs.size() == later.outputs.size());
  inputs_ = generaliser.generalise_each(as_values(earlier.inputs), as_values(later.inputs));
  for (size_t i = 0; i < later.instructions.size(); ++i) {
    const Instruction& a = earlier.instructions[i];
    Instruction b = later.instructions[i];
    require_match(a.op == b.op && a.position == b.position && !b.is_fused_loop());
    require_match(!b.is_update() || !reads_own_target(b));
    std::vector<Pattern> args = generaliser.generalise_each(a.args, std::exchange(b.args, {}));
    std::vector<Pattern> results =
        generaliser.generalise_each(as_values(a.results), as_values(std::exchange(b.results, {})));
    instructions_.push_back({std::move(b), std::move(args), std::move(results)});
  }
  for (size_t i = 0; i < later.outputs.size(); ++i)
    outputs_.push_back(generaliser.generalise(earlier.outputs[i], later.outputs[i]));
}

std::optional<Conversion> Resizer::resize(const Environment& environment, const Region& region, Found& found) const
    try {
  if (!like_.guards.is_current() || like_.guards.fetch(region.registers, found) != nullptr) return std::nullopt;
  const ContextScope scope;
  context().recorder = nullptr;
  context().observer = nullptr;
  context().tracer = nullptr;
  Bindings bindings(table_, environment.pool);
  for (const auto& [read, test] : reads_) {
    const Value& value = *found[read.place];
    require_match(value.kind() == read.pattern.like.kind());
    value.is_tensor() ? bindings.match_type(read.pattern, value.tensor().type()) : bindings.match(read.pattern, value);
  }
  Conversion conversion = like_;
  for (const auto& [read, test] : reads_) {
    conversion.guards.reads[read.place].test = test;
    conversion.guards.reads[read.place].like = bindings.instantiate(read.pattern);
  }
  if (!conversion.guards.hold(region.registers, found)) return std::nullopt;

  replay_.run(environment.operators, environment.pool, bindings);
  conversion.dataflow = instantiate_dataflow(bindings);
  for (const auto& [place, pattern] : values_) conversion.effects.values[place].like = bindings.instantiate(pattern);
  return conversion;
} catch (const Mismatch&) {
  return std::nullopt;
} catch (const Error&) {
  checkpoint();  // Unless it was a timeout, the conversion will meet it too.
  return std::nullopt;
}

Dataflow Resizer::instantiate_dataflow(Bindings& bindings) const {
  Dataflow dataflow;
  for (const Pattern& input : inputs_) dataflow.inputs.push_back(bindings.tensor(input.index));
  dataflow.instructions.reserve(instructions_.size());
  for (const auto& [like, args, results] : instructions_) {
    Instruction& instruction = dataflow.instructions.emplace_back(like);
    instruction.args = bindings.instantiate(args);
    for (const Pattern& result : results) instruction.results.push_back(bindings.tensor(result.index));
  }
  for (const int64_t output : outputs_) dataflow.outputs.push_back(bindings.storage(output));
  return dataflow;
}

}  // namespace rush::compiler
