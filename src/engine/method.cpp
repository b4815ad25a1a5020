#include "compiler/cache/supplied_outputs.h"
#include "core/conform.h"
#include "engine/dry_run.h"
#include "engine/engine.h"
#include "engine/profiler.h"

namespace rush {

Method::Method(std::shared_ptr<ir::Instance> self, const ir::Function& function)
    : self_(std::move(self)), function_(&function) {}

const Signature& Method::signature() const { return function_->signature(); }

Value Method::call(const Arguments& arguments) const { return self_->call(arguments, signature().name); }

void Method::call_into(const Value& outputs, const Arguments& arguments) const {
  Engine& engine = Engine::of(*self_);
  if (self_->has_hooks() || context().tracer != nullptr) return runtime::deliver(call(arguments), outputs);
  if (engine.retyper) engine.retyper->before_calling(*self_, signature().name, arguments);
  const ir::Function& function = method_named(*self_, signature().name);
  Values given = conform_arguments(std::shared_ptr<Object>(self_), function.signature(), arguments);
  runtime::deliver(engine.run(function, std::move(given), &outputs), outputs);
}

void Method::compile(const Arguments& example) const {
  const Values arguments = conform_arguments(std::shared_ptr<Object>(self_), signature(), example);
  Engine& engine = Engine::of(*self_);
  const ir::Function& function = method_named(*self_, signature().name);
  if (engine.plans() == nullptr) return;

  // Only running shows which plans follow a data-dependent step.
  const DryRun dry_run(arguments);
  engine.run(function, arguments);
  // A stateful model often takes one path on its first call, when its state is empty, and another from then on.
  if (!dry_run.has_assignments()) return;
  try {
    engine.run(function, arguments);
  } catch (const Error&) {
    return;  // Nothing says that the example is valid twice in a row.
  }
}

Profile Method::profile(const Arguments& example, int calls) const {
  return profile_call(Engine::of(*self_), method_named(*self_, signature().name),
                      conform_arguments(std::shared_ptr<Object>(self_), signature(), example), calls);
}

std::optional<std::vector<Value>> Method::example_inputs() const {
  const archive::ModelFile& file = Engine::of(*self_).file();
  return Engine::of(*self_).is_root(*self_) && file.example_inputs ? file.example_inputs(signature().name)
                                                                   : std::nullopt;
}

}  // namespace rush
