#include "compiler/cache/supplied_outputs.h"
#include "core/conform.h"
#include "engine/engine.h"
#include "engine/precompile.h"
#include "engine/profiler.h"
#include "engine/size_ranges.h"
#include "program/module/access.h"

namespace rush {

Method::Method(std::shared_ptr<ir::Instance> self, const ir::Function& function)
    : self_(std::move(self)), function_(&function) {}

const Signature& Method::signature() const { return function_->signature(); }

Value Method::call(const Arguments& arguments) const { return self_->call(arguments, signature().name); }

void Method::call_into(const Value& outputs, const Arguments& arguments) const {
  const nn::Use use(*self_);
  Engine& engine = Engine::of(*self_);
  if (self_->has_hooks() || context().tracer != nullptr) return compiler::deliver(call(arguments), outputs);
  if (engine.retyper) engine.retyper->before_calling(*self_, signature().name, arguments);
  const ir::Function& function = method_named(*self_, signature().name);
  Values given = conform_arguments(std::shared_ptr<Object>(self_), function.signature(), arguments);
  compiler::deliver(engine.run(function, std::move(given), &outputs), outputs);
}

void Method::compile(const Arguments& example) const {
  const nn::Use use(*self_);
  Engine::of(*self_).compile(method_named(*self_, signature().name),
                             conform_arguments(std::shared_ptr<Object>(self_), signature(), example));
}

void Method::compile_range(const Arguments& smallest, const Arguments& largest) const {
  const nn::Use use(*self_);
  const ir::Function& function = method_named(*self_, signature().name);
  const auto conformed = [&](const Arguments& example) {
    return conform_arguments(std::shared_ptr<Object>(self_), signature(), example);
  };
  for_each_size(conformed(smallest), conformed(largest),
                [&](const Values& example) { Engine::of(*self_).compile(function, example); });
  if (!Engine::of(*self_).is_realtime() || Engine::of(*self_).plans() == nullptr) return;
  // The later plans have kept some of the spare blocks that the earlier runs left for their results.
  for_each_size(conformed(smallest), conformed(largest),
                [&](const Values& example) { precompile(Engine::of(*self_), function, example); });
}

Profile Method::profile(const Arguments& example, int calls) const {
  const nn::Use use(*self_);
  return profile_call(Engine::of(*self_), method_named(*self_, signature().name),
                      conform_arguments(std::shared_ptr<Object>(self_), signature(), example), calls);
}

std::optional<std::vector<Value>> Method::example_inputs() const {
  const nn::Use use(*self_, nn::Reach::Own);
  const archive::ModelFile& file = Engine::of(*self_).file();
  return Engine::of(*self_).is_root(*self_) && file.example_inputs ? file.example_inputs(signature().name)
                                                                   : std::nullopt;
}

}  // namespace rush
