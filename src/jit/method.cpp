#include "jit/conform.h"
#include "jit/engine.h"
#include "jit/profiler.h"
#include "jit/rehearsal.h"

namespace rush {

Method::Method(std::shared_ptr<Engine> engine, std::shared_ptr<ir::Instance> self, const ir::Function& function)
    : engine_(std::move(engine)), self_(std::move(self)), function_(&function) {}

const Signature& Method::signature() const { return function_->signature(); }

Value Method::call(const Arguments& arguments) const {
  return engine_->run(*function_, conform_arguments(std::shared_ptr<Object>(self_), signature(), arguments));
}

void Method::compile(const Arguments& example) const {
  const std::vector<Value> arguments = conform_arguments(std::shared_ptr<Object>(self_), signature(), example);
  const runtime::PlanCache* plans = engine_->plans();
  if (plans == nullptr) return;

  // Only running shows which plans follow a data-dependent step.
  const Rehearsal rehearsal(arguments);
  engine_->run(*function_, arguments);
  // A stateful model often takes one path on its first call, when its state is empty, and another from then on.
  if (!rehearsal.has_assignments()) return;
  try {
    engine_->run(*function_, arguments);
  } catch (const Error&) {
    return;  // Nothing says that the example is valid twice in a row.
  }
}

Profile Method::profile(const Arguments& example, int calls) const {
  return profile_call(*engine_, *function_, conform_arguments(std::shared_ptr<Object>(self_), signature(), example),
                      calls);
}

std::optional<std::vector<Value>> Method::example_inputs() const {
  const archive::ModelFile& file = engine_->file();
  return self_ == file.root && file.example_inputs ? file.example_inputs(signature().name) : std::nullopt;
}

}  // namespace rush
