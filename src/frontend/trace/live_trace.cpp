#include "frontend/trace/live_trace.h"

#include <algorithm>

#include "base/check.h"
#include "base/fork.h"
#include "base/settings.h"
#include "core/format.h"
#include "engine/dry_run.h"
#include "engine/engine.h"
#include "frontend/trace/path_recorder.h"
#include "frontend/trace/structure.h"
#include "frontend/trace/versions.h"
#include "program/module/access.h"
#include "program/module/tree.h"
#include "rushlight/ops/functions.h"
#include "rushlight/tensordict/tensordict.h"

namespace rush {
namespace tracing {
namespace {

// A guard on a value that never repeats would otherwise add a path with each call.
constexpr size_t kMostPaths = 64;

/// A value with dicts in place of its TensorDicts, which lack the edges that close cycles.
struct Plain {
  explicit Plain(const Value& given) {
    value = map_leaves(given, [&](const Value& leaf, const std::string&) -> Value {
      const std::optional<TensorDict> dict = TensorDict::held_by(leaf);
      if (!dict) return leaf;
      has_cycle = has_cycle || dict->has_cycle();
      dict_shapes += fmt::format("{} {};", dict->batch_dims(), dict->keys(true).size());
      const Dict root;
      for (const auto& [key, item] : dict->items(true)) {
        if (TensorDict::held_by(item) && item.is_object()) continue;
        Dict owner = root;
        for (const std::string& part : std::span(key.parts).first(key.parts.size() - 1)) {
          if (owner.find(part) == nullptr) owner.set(part, Dict());
          owner = Dict(owner.at(part).dict());
        }
        owner.set(key.parts.back(), item);
      }
      return root;
    });
  }

  Value value;
  std::string dict_shapes;  ///< What else the function could have learnt from the TensorDicts.
  bool has_cycle = false;
};

/// Each member of the modules, to tell afterwards whether the function has assigned one.
class MemberWatch {
 public:
  explicit MemberWatch(const std::vector<nn::Ref<>>& modules) {
    for (const nn::Ref<>& module : modules) {
      for (const nn::Member& member : module->members()) seen_.emplace_back(module, member.name, member.get());
    }
  }

  void require_unchanged() const {
    for (const auto& [module, name, before] : seen_) {
      const std::optional<nn::Member> member = find_member(*module, name);
      if (!member || member->holds(before)) continue;
      member->set(before);
      fail<UnsupportedError>(
          "{} assigns its member '{}', which a trace can't repeat. Write to a buffer in place instead",
          module->type_name(), name);
    }
  }

 private:
  std::vector<std::tuple<nn::Ref<>, std::string, Value>> seen_;
};

}  // namespace

Dict LiveTrace::by_name(const Arguments& arguments) const {
  const Dict named;
  const size_t positional = arguments.values().size() - arguments.keywords().size();
  for (size_t i = 0; i < arguments.values().size(); ++i) {
    const std::string name = i >= positional               ? arguments.keywords()[i - positional]
                             : i < traceable_.names.size() ? traceable_.names[i]
                                                           : "input" + (i == 0 ? "" : std::to_string(i));
    check(named.find(name) == nullptr, "the argument '{}' is given twice", name);
    named.set(name, arguments.values()[i]);
  }
  return named;
}

void LiveTrace::add_path(const Arguments& example, bool is_asked_for) {
  const nn::Edit edit(*mirror_.at(""), nn::Reach::Own, nn::Edit::Forks::Proceed);
  const SharedThreads threads;
  context().tracer = nullptr;
  Example next{example_count_++, example, is_asked_for, context().grad_enabled};
  record(next, nullptr);
  const NoFork no_fork;
  try {
    write();
  } catch (const UnsupportedError&) {
    recorded_.pop_back();
    throw;
  }
  const Path& path = recorded_.back().path;
  next.tried = {path.modes};
  if (!path.flags.empty()) put_off_other_modes(std::move(next));
}

void LiveTrace::record(const Example& example, const Modes* modes) {
  const ContextScope scope;
  context().grad_enabled = example.grad_enabled;
  // New handles, so that a tensor that is passed twice counts as two, and the caller's own stay unmarked.
  const Arguments arguments = map_every_tensor(
      example.arguments, [](const Tensor& x) { return x.view_at(x.sizes(), x.strides(), x.offset()); });

  const Plain given(by_name(arguments));
  std::vector<std::string> names = names_;
  for (const auto& [name, value] : given.value.dict().entries()) {
    if (std::ranges::count(names, name.string()) == 0) names.push_back(name.string());
  }
  const Dict ordered;
  for (const std::string& name : names) {
    if (const Value* value = given.value.dict().find(name); value != nullptr && !value->is_none())
      ordered.set(name, *value);
  }

  const Value roots[] = {std::shared_ptr<Object>(mirror_.at("")), List(arguments.to_vector())};
  std::optional<Recorded> next;
  while (!next) {
    const DryRun dry_run(roots);
    const MemberWatch members(mirror_.originals());
    PathRecorder recorder(mirror_, ordered, modes);
    const Value result = traceable_.function(arguments);
    context().tracer = nullptr;
    members.require_unchanged();
    if (recorder.is_abandoned()) continue;
    const Plain returned(result);
    next = Recorded{recorder.finish(returned.value),
                    returned.dict_shapes.empty() ? Value() : result,
                    given.dict_shapes,
                    given.has_cycle || returned.has_cycle,
                    example.is_asked_for,
                    modes != nullptr};
  }
  next->path.example = example.number;

  const NoFork no_fork;
  if (recorded_.empty())
    example_ = map_every_tensor(ordered, [](const Tensor& x) { return expand(zeros({}, x.dtype()), x.sizes()); });
  names_ = std::move(names);
  recorded_.push_back(*std::move(next));
  if (const auto oldest = std::ranges::find(recorded_, false, &Recorded::is_asked_for);
      recorded_.size() > kMostPaths && oldest != recorded_.end())
    recorded_.erase(oldest);
}

void LiveTrace::write() {
  std::vector<const Path*> paths;
  for (const Recorded& each : recorded_) paths.push_back(&each.path);
  write_methods(mirror_, paths, names_, obstacle_);
}

/// Nothing if no path holds.
std::optional<Value> LiveTrace::try_paths(nn::Module& module, const Dict& named) const {
  const Plain given(named);
  const Dict present;
  for (const auto& [name, value] : given.value.dict().entries()) {
    if (!value.is_none()) present.set(name, value);
  }
  const auto fits = [&](const Recorded& each) {
    return each.dict_shapes == given.dict_shapes && is_alike(each.path.events[0].expected, present);
  };
  if (std::ranges::none_of(recorded_, fits)) return std::nullopt;
  std::vector<Value> arguments(names_.size());
  for (size_t i = 0; i < names_.size(); ++i) {
    if (const Value* value = present.find(names_[i])) arguments[i] = *value;
  }

  std::optional<DryRun> dry_run;
  if (needs_undo()) dry_run.emplace(std::vector<Value>{nn::as_value(module.self()), present});
  Value result;
  try {
    result = module.invoke("forward", Arguments(arguments));
  } catch (const ModelError& error) {
    if (std::string_view(error.what()).find(kGuardFailure) == std::string_view::npos) throw;
    return std::nullopt;
  }
  if (dry_run) dry_run->keep();

  for (const Recorded& each : recorded_) {
    std::unordered_map<const void*, Tensor> made;
    const auto pair = [&](const Tensor& then, const Tensor& now) { made.emplace(then.identity(), now); };
    if (each.result.is_none() || !fits(each) || !is_alike(Plain(each.result).value, result, pair)) continue;
    return map_every_tensor(each.result, [&](const Tensor& then) { return made.at(then.identity()); });
  }
  return result;
}

Value LiveTrace::forward(nn::Module& module, const Arguments& arguments) {
  constexpr int kAttempts = 8;
  const Dict named = by_name(arguments);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (std::optional<Value> result = try_paths(module, named)) return *std::move(result);
    has_all_modes_ || has_path_for_modes() ? add_path(arguments, /*is_asked_for=*/false) : record_other_modes();
  }
  fail<UnsupportedError>(
      "the function was traced {} times on these arguments, and its guards never held. It must branch on a NaN or a "
      "random value, or switch the mode of a built-in or loaded module",
      kAttempts);
}

void LiveTrace::require_no_cycles() const {
  check<UnsupportedError>(
      std::ranges::none_of(recorded_, &Recorded::has_cycle),
      "the trace takes or gives a TensorDict that contains itself, which TorchScript can't express");
}

std::vector<Value> LiveTrace::example_inputs() const {
  std::vector<Value> inputs(names_.size());
  for (size_t i = 0; i < names_.size(); ++i) {
    if (const Value* value = example_.dict().find(names_[i]))
      inputs[i] = map_every_tensor(*value, [](const Tensor& x) { return x.dense_copy(x.dtype()); });
  }
  return inputs;
}

}  // namespace tracing

ScriptModule trace_call(const Traceable& traceable, const Arguments& example, const LoadOptions& options) {
  const auto live = std::make_shared<tracing::LiveTrace>(traceable);
  const auto source = [&](const archive::Invoke&) {
    const auto example_inputs = [weak = std::weak_ptr(live)](const std::string& method) {
      const std::shared_ptr<tracing::LiveTrace> held = weak.lock();
      return held && method == "forward" ? std::optional(held->example_inputs()) : std::nullopt;
    };
    return archive::ModelFile{.root = live->mirror().root(), .example_inputs = example_inputs};
  };
  ScriptModule module = Engine::make_module(source, options);
  live->add_path(example, /*is_asked_for=*/true);
  module->extend(live);
  return module;
}

void ScriptModule::add_path(const Arguments& example) const {
  auto* live = dynamic_cast<tracing::LiveTrace*>((*this)->extension().get());
  check(live != nullptr, "only a trace whose function is at hand takes more examples");
  live->add_path(example, /*is_asked_for=*/true);
}

}  // namespace rush
