#include "rushlight/jit/script_module.h"

#include "engine/engine.h"
#include "engine/missing_operators.h"

namespace rush {

std::optional<ScriptModule> ScriptModule::of(const nn::Ref<>& module) {
  const auto* instance = module.as<ir::Instance>();
  return instance != nullptr && instance->executor ? std::optional(ScriptModule(module)) : std::nullopt;
}

ir::Instance& ScriptModule::instance() const { return static_cast<ir::Instance&>(**this); }

std::vector<std::string> ScriptModule::method_names() const {
  std::vector<std::string> names;
  for (const ir::Function* function : instance().cls()->methods) names.push_back(function->signature().name);
  return names;
}

Method ScriptModule::method(std::string_view name) const {
  return {instance().handle(), method_named(instance(), name)};
}

int ScriptModule::threads() const { return Engine::of(instance()).threads(); }

std::vector<MissingOperator> ScriptModule::missing_operators() const {
  return find_missing_operators(instance(), Engine::of(instance()).operators());
}

const std::map<std::string, std::string>& ScriptModule::extra_files() const {
  return Engine::of(instance()).file().extra_files;
}

}  // namespace rush
