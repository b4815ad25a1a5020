#include "engine/precompile.h"

#include <algorithm>

#include "compiler/capture/importer.h"
#include "engine/dry_run.h"
#include "engine/engine.h"
#include "program/module/cloner.h"

namespace rush {
namespace {

// Each round finds some state that plans had taken as fixed. One or two find it all.
constexpr int kMostRounds = 8;

/// Runs a call, and then those that would follow it for as long as the model's changing state needs new plans.
void dry_run_from_present_state(Engine& engine, const ir::Function& method, const Values& arguments) {
  constexpr int kMostCalls = 256;
  const compiler::PlanCache& plans = *engine.plans();
  // Only running shows which plans follow a step that depends on a tensor's values.
  const DryRun dry_run(arguments);
  engine.run(method, arguments);
  // A stateful model often takes one path on its first call, when its state is empty, and another from then on.
  if (!dry_run.has_changes()) return;
  try {
    for (int call = 1; call < kMostCalls; ++call) {
      const int64_t misses = plans.value_misses();
      engine.run(method, arguments);
      if (!engine.is_realtime() || plans.value_misses() == misses) return;
    }
  } catch (const Error&) {
    return;  // Nothing says that the example is valid twice in a row.
  }
}

/// Runs `compile` until a run of it outdates no plan.
void until_plans_stand(compiler::PlanCache& plans, FunctionRef<void()> compile) {
  plans.drop_outdated();
  for (int round = 0; round < kMostRounds; ++round) {
    const int64_t outdated = plans.plans_outdated();
    compile();
    plans.drop_outdated();
    if (plans.plans_outdated() == outdated) return;
  }
}

compiler::Guards guard_arguments(const Values& arguments) {
  compiler::FoldingPolicy policy;
  compiler::Importer importer(policy);
  try {
    for (size_t i = 1; i < arguments.size(); ++i) importer.from_register(i, arguments[i]);
  } catch (const compiler::PlanEnd&) {
    return std::move(importer.guards());  // No plan tests the rest either.
  }
  return std::move(importer.guards());
}

}  // namespace

void precompile(Engine& engine, const ir::Function& method, const Values& arguments) {
  until_plans_stand(*engine.plans(), [&] { dry_run_from_present_state(engine, method, arguments); });
}

void CompiledCalls::add(Engine& engine, const ir::Function& method, const Values& arguments) {
  const Value copies = nn::Cloner(nn::Cloner::Parameters::Shared).clone(list_of(std::span(arguments).subspan(1)));
  auto call = std::make_shared<const Call>(
      Call{ir::Instance::of(arguments[0]).handle(), method.signature().name, copies, guard_arguments(arguments)});
  const int64_t outdated = engine.plans()->plans_outdated();
  precompile(engine, method, arguments);
  const std::vector<std::shared_ptr<const Call>> earlier = living_calls();
  {
    const std::lock_guard lock(mutex_);
    calls_.push_back(call);
  }
  if (engine.plans()->plans_outdated() == outdated || earlier.empty()) return;

  until_plans_stand(*engine.plans(), [&] {
    for (const std::shared_ptr<const Call>& each : living_calls()) {
      const std::shared_ptr<ir::Instance> module = each->module.lock();
      if (!module) continue;
      Values all = {std::shared_ptr<Object>(module)};
      all.insert(all.end(), each->arguments.items().begin(), each->arguments.items().end());
      const ContextScope scope;
      context().grad_enabled = *each->guards.grad_enabled;
      try {
        dry_run_from_present_state(engine, method_named(*module, each->method), all);
      } catch (const Error&) {
        continue;  // The model has changed so that this call fails, and making it will say why.
      }
    }
  });
}

bool CompiledCalls::includes(const ir::Function& method, const Values& arguments) {
  compiler::Found found;
  return std::ranges::any_of(living_calls(), [&](const std::shared_ptr<const Call>& call) {
    return call->module.lock().get() == ir::Instance::find(arguments[0]) && call->method == method.signature().name &&
           call->arguments.items().size() + 1 == arguments.size() && call->guards.hold(arguments, found);
  });
}

std::vector<std::shared_ptr<const CompiledCalls::Call>> CompiledCalls::living_calls() {
  const std::lock_guard lock(mutex_);
  std::erase_if(calls_, [](const std::shared_ptr<const Call>& call) { return call->module.expired(); });
  return calls_;
}

}  // namespace rush
