#include "compiler/capture/converter.h"

#include "base/check.h"
#include "base/context.h"
#include "compiler/capture/plan_end.h"
#include "core/storage.h"
#include "program/module/tree.h"

namespace rush::convert {
namespace {

// A longer loop is left to the interpreter, with a plan for its body, since its length is likely to vary.
constexpr int64_t kMostTripsUnrolled = 16;
constexpr int64_t kMostTripsInAll = 4096;

constexpr int kDeepestResult = 64;

}  // namespace

Conversion Converter::convert(const ops::OperatorTable& operators, const Region& region) {
  // A node can't be taken back halfway, so when one ends the plan, the nodes before it are converted afresh. So is
  // a region that turns out to change what it took as fixed.
  Conversion stop{.end = region.block.nodes.size()};
  while (stop.end > region.begin && !stop.failed) {
    Conversion attempt = Converter(operators, region).run(stop.end);
    if (!attempt.guards.is_current()) continue;
    if (attempt.end == stop.end) {
      if (!stop.reason.empty()) attempt.guards.add_obstacle(stop.guards, stop.needs_gradients);
      attempt.reason = std::move(stop.reason);
      attempt.obstacle = stop.obstacle;
      return attempt;
    }
    stop = std::move(attempt);
  }
  Guards obstacle;
  obstacle.add_obstacle(stop.guards, stop.needs_gradients);
  stop.guards = std::move(obstacle);
  return stop;
}

Converter::Converter(const ops::OperatorTable& operators, const Region& region)
    : Interpreter(operators, region.home),
      region_(region),
      importer_(region.restless),
      emitter_(importer_, trace_),
      registers_(region.registers.size()),
      in_hand_(region.registers.size()) {
  trace_.push_back(region.site);
}

Conversion Converter::run(size_t end) {
  const ContextScope scope;
  context().recorder = &emitter_;
  context().observer = nullptr;
  context().tracer = nullptr;
  size_t next = region_.begin;
  try {
    for (; next < end; ++next) {
      const ir::Node& node = region_.block.nodes[next];
      import_reads(node);
      execute(node, registers_);
    }
    next = end - 1;  // If a result can't leave the plan, the last node is the one to give up.
    Effects effects = effects_until(end);
    Dataflow dataflow = emitter_.finish();
    return {.end = end,
            .guards = std::move(importer_.guards()),
            .dataflow = std::move(dataflow),
            .effects = std::move(effects)};
  } catch (const PlanEnd& stop) {
    return {.end = next,
            .needs_gradients = stop.for_gradients,
            .reason = stop.reason,
            .obstacle = trace_.back(),
            .guards = std::move(importer_.guards())};
  } catch (const Error& error) {
    return {.end = next, .failed = true, .reason = error.what(), .obstacle = trace_.back()};
  }
}

void Converter::import_reads(const ir::Node& node) {
  trace_.back().node = &node;
  for (const ir::Register r : node.reads) {
    if (!in_hand_[r]) registers_[r] = importer_.from_register(r, region_.registers[r]);
    in_hand_[r] = true;
  }
  for (const ir::Register r : node.outputs) in_hand_[r] = true;
}

Value Converter::get_attr(const Value& object, const std::string& name) {
  const nn::Module* module = nn::as_module(object);
  if (module != nullptr && ir::Instance::find(object) == nullptr) return importer_.from_layer(*module, name);
  const ir::Instance& instance = ir::Instance::of(object);
  const std::optional<size_t> slot = instance.cls()->find_field(name);
  if (!slot) return constant(instance.attr(name));
  if (const auto found = overlay_.find({&instance, *slot}); found != overlay_.end())
    return assigned_[found->second].value;
  return instance.cls()->is_module ? importer_.from_module(object, *slot) : instance.slots()[*slot];
}

void Converter::set_attr(const Value& object, const std::string& name, Value value) {
  ir::Instance& instance = ir::Instance::of(object);
  const size_t slot = instance.slot_of(name);
  if (!instance.cls()->is_module && !importer_.is_outside(object)) return instance.set(slot, std::move(value));

  // What the slot holds now is only its first state, so one plan should serve this call and the next.
  instance.mark_state(slot);
  for_each_tensor(instance.slots()[slot], [](const Tensor& x) {
    if (x.storage()->role() == Storage::Role::Buffer) x.storage()->hold_as(Storage::Role::None);
  });
  const auto [position, is_new] = overlay_.emplace(Source{&instance, slot}, assigned_.size());
  if (is_new) assigned_.push_back({object, slot});
  assigned_[position->second].value = std::move(value);
}

Value Converter::call_foreign(nn::Module& module, std::string_view /*method*/, const Arguments& /*arguments*/) {
  throw PlanEnd{module.type_name() + (module.has_hooks() ? " has a hook" : " runs its own code")};
}

void Converter::begin_trip(int64_t trip, int64_t most_trips) {
  const bool counted = most_trips != INT64_MAX;
  if ((counted ? most_trips : trip + 1) > kMostTripsUnrolled || ++trips_ > kMostTripsInAll) {
    throw PlanEnd{"the loop is too long to unroll"};
  }
}

Effects Converter::effects_until(size_t end) {
  Effects effects{.grad_enabled = context().grad_enabled};
  std::set<ir::Register> live;
  for (size_t i = region_.begin; i < end; ++i) {
    const ir::Node& node = region_.block.nodes[i];
    live.insert(node.outputs.begin(), node.outputs.end());
    for (const ir::Register r : node.releases) {
      if (live.erase(r) == 0) effects.releases.push_back(r);
    }
  }
  for (const ir::Register r : live) effects.bindings.push_back({r, recipe_for(registers_[r], effects, 0)});
  for (const auto& [object, slot, value] : assigned_) {
    effects.assignments.push_back({recipe_for(object, effects, 0), slot, recipe_for(value, effects, 0)});
  }
  return effects;
}

size_t Converter::recipe_for(const Value& value, Effects& effects, int depth) {
  check(depth < kDeepestResult, "a result is nested more than {} deep", kDeepestResult);
  if (const auto known = recipe_of_.find(value.identity()); known != recipe_of_.end()) return known->second;

  Recipe recipe{Recipe::Kind::Fixed, value};
  if (const std::optional<size_t> read = importer_.read_behind(value)) {
    recipe = {Recipe::Kind::Found, {}, *read};
  } else if (value.is_tensor()) {
    const std::shared_ptr<Storage>& storage = value.tensor().storage();
    if (const std::optional<size_t> input = importer_.input_of(*storage)) {
      recipe = {Recipe::Kind::InputView, value, importer_.guards().inputs[*input]};
    } else if (!storage->is_weight()) {
      recipe = {Recipe::Kind::OutputView, value, emitter_.output_for(storage)};
    }
  } else if (value.identity() != nullptr && nn::as_module(value) == nullptr && !importer_.is_outside(value)) {
    recipe.kind = Recipe::Kind::Assembled;
    for (size_t i = 0; i < part_count(value); ++i) {
      if (value.is_dict()) recipe.parts.push_back(recipe_for(value.dict().entries()[i].first, effects, depth + 1));
      recipe.parts.push_back(recipe_for(part_of(value, i), effects, depth + 1));
    }
  }
  if (value.identity() != nullptr) recipe_of_.emplace(value.identity(), effects.recipes.size());
  effects.recipes.push_back(std::move(recipe));
  return effects.recipes.size() - 1;
}

}  // namespace rush::convert
