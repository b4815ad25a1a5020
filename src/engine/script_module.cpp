#include "rushlight/jit/script_module.h"

#include "engine/engine.h"
#include "engine/missing_operators.h"
#include "program/module/access.h"

namespace rush {

std::optional<ScriptModule> ScriptModule::of(const nn::Ref<>& module) {
  const auto* instance = module.as<ir::Instance>();
  return instance != nullptr && instance->executor ? std::optional(ScriptModule(module)) : std::nullopt;
}

ir::Instance& ScriptModule::instance() const { return static_cast<ir::Instance&>(**this); }

std::vector<std::string> ScriptModule::method_names() const {
  const nn::Use use(**this, nn::Reach::Own);
  std::vector<std::string> names;
  for (const ir::Function* function : instance().cls()->methods) names.push_back(function->signature().name);
  return names;
}

Method ScriptModule::method(std::string_view name) const {
  const nn::Use use(**this, nn::Reach::Own);
  return {instance().handle(), method_named(instance(), name)};
}

int ScriptModule::threads() const { return Engine::of(instance()).threads(); }

std::vector<MissingOperator> ScriptModule::missing_operators() const {
  const nn::Use use(**this);
  return find_missing_operators(instance(), Engine::of(instance()).operators());
}

const std::map<std::string, std::string>& ScriptModule::extra_files() const {
  return Engine::of(instance()).file().extra_files;
}

}  // namespace rush
