#include "rushlight/jit/script_module.h"

#include <unordered_set>

#include "base/check.h"
#include "core/format.h"
#include "core/storage.h"
#include "ir/module_tree.h"
#include "jit/conform.h"
#include "jit/engine.h"
#include "jit/missing_operators.h"

namespace rush {
namespace {

using Role = ir::Field::Role;

/// The object that holds the last attribute of a dotted path, and that attribute's name. If the path leads nowhere,
/// it is as far as it got, and the name that wasn't there.
std::pair<ir::Instance*, std::string_view> walk(ir::Instance* owner, std::string_view path) {
  for (size_t dot = path.find('.'); dot != std::string_view::npos && !owner->cls()->find_field(path);
       dot = path.find('.')) {
    const std::optional<size_t> slot = owner->cls()->find_field(path.substr(0, dot));
    if (!slot) return {owner, path.substr(0, dot)};
    ir::Instance* next = ir::Instance::find(owner->slots()[*slot]);
    if (next == nullptr) break;
    owner = next;
    path.remove_prefix(dot + 1);
  }
  return {owner, path};
}

ScriptModule::Named<Tensor> tensors_with_role(const ir::Instance& root, Role role, bool recurse) {
  ScriptModule::Named<Tensor> tensors;
  std::unordered_set<const void*> seen;
  for (const auto& [path, module] : recurse ? ir::module_tree(root) : std::vector<ir::NamedModule>{{"", &root}}) {
    for (size_t slot = 0; slot < module->slots().size(); ++slot) {
      const ir::Field& field = module->cls()->fields()[slot];
      const Value& value = module->slots()[slot];
      if (field.role == role && value.is_tensor() && seen.insert(value.identity()).second) {
        tensors.emplace_back(ir::join_path(path, field.name), value.tensor());
      }
    }
  }
  return tensors;
}

}  // namespace

ScriptModule make_module(Engine::Source source, const LoadOptions& options) {
  return Engine::root_of(std::make_shared<Engine>(source, options));
}

ScriptModule Engine::root_of(const std::shared_ptr<Engine>& engine) { return {engine, engine->file().root}; }

ScriptModule load(const std::string& path, const LoadOptions& options) {
  return make_module([&](const archive::Invoke& invoke) { return archive::read_model(path, invoke); }, options);
}

ScriptModule::ScriptModule(std::shared_ptr<Engine> engine, std::shared_ptr<ir::Instance> self)
    : engine_(std::move(engine)), self_(std::move(self)) {}

Value ScriptModule::call(const Arguments& arguments) const {
  const ir::Class& cls = *self_->cls();
  const Method forward = method("forward");
  if (cls.pre_hooks.empty() && cls.hooks.empty()) return forward.call(arguments);

  const Value self = std::shared_ptr<Object>(self_);
  const std::vector<Value> given = conform_arguments(self, forward.signature(), arguments);
  Tuple inputs(std::vector(given.begin() + 1, given.end()));
  for (const ir::Function* hook : cls.pre_hooks) {
    const Value changed = engine_->run(*hook, {self, inputs});
    if (!changed.is_none()) inputs = changed.is_tuple() ? changed.tuple() : Tuple{changed};
  }
  Value result = forward.call(Arguments(inputs.items()));
  for (const ir::Function* hook : cls.hooks) {
    Value changed = engine_->run(*hook, {self, inputs, result});
    if (!changed.is_none()) result = std::move(changed);
  }
  return result;
}

std::vector<std::string> ScriptModule::method_names() const {
  std::vector<std::string> names;
  names.reserve(self_->cls()->methods.size());
  for (const ir::Function* function : self_->cls()->methods) names.push_back(function->signature().name);
  return names;
}

bool ScriptModule::has_method(std::string_view name) const { return self_->cls()->find_method(name) != nullptr; }

Method ScriptModule::method(std::string_view name) const {
  const ir::Function* function = self_->cls()->find_method(name);
  if (function == nullptr) {
    const std::vector<std::string> names = method_names();
    fail("{} has no method '{}'. {}", class_name(), name,
         names.empty() ? "It has none" : "Its methods are " + join(names));
  }
  return {engine_, self_, *function};
}

std::vector<std::string> ScriptModule::attribute_names() const { return self_->attribute_names(); }

bool ScriptModule::has_attr(std::string_view path) const {
  const auto [owner, name] = walk(self_.get(), path);
  return owner->cls()->find_field(name) || (owner->cls()->constants.contains(name) && path.ends_with(name));
}

Value ScriptModule::attr(std::string_view path) const {
  const auto [owner, name] = walk(self_.get(), path);
  return owner->attr(name);
}

void ScriptModule::set_attr(std::string_view path, const Value& value) const {
  const auto [owner, name] = walk(self_.get(), path);
  const size_t slot = owner->slot_of(name);
  const ir::Field& field = owner->cls()->fields()[slot];
  check<UnsupportedError>(ir::as_module(owner->slots()[slot]) == nullptr,
                          "'{}' is a submodule, and replacing one is unsupported", path);
  Value conformed = conform(value, field.type, std::string(path));

  // A parameter is worth packing again. Anything else that is set more than once is state.
  if (conformed.is_tensor() && (field.role == Role::Parameter || !owner->is_state(slot))) {
    conformed.tensor().storage()->hold_as(field.role == Role::Parameter ? Storage::Role::Parameter
                                                                        : Storage::Role::Buffer);
  }
  if (field.role != Role::Parameter) owner->mark_state(slot);
  owner->set(slot, std::move(conformed));
}

ScriptModule ScriptModule::child(std::string_view path) const {
  const Value value = attr(path);
  std::optional<ScriptModule> module = as_module(value);
  if (!module) fail("'{}' is {}, not a module", path, describe(value));
  return std::move(*module);
}

std::optional<ScriptModule> ScriptModule::as_module(const Value& value) const {
  ir::Instance* module = ir::as_module(value);
  return module != nullptr ? std::optional(ScriptModule(engine_, module->shared_from_this())) : std::nullopt;
}

ScriptModule::Named<ScriptModule> ScriptModule::named_children() const {
  Named<ScriptModule> children;
  for (size_t slot = 0; slot < self_->slots().size(); ++slot) {
    if (std::optional<ScriptModule> module = as_module(self_->slots()[slot])) {
      children.emplace_back(self_->cls()->fields()[slot].name, std::move(*module));
    }
  }
  return children;
}

ScriptModule::Named<Tensor> ScriptModule::named_parameters(bool recurse) const {
  return tensors_with_role(*self_, Role::Parameter, recurse);
}
ScriptModule::Named<Tensor> ScriptModule::named_buffers(bool recurse) const {
  return tensors_with_role(*self_, Role::Buffer, recurse);
}
std::string ScriptModule::class_name() const { return std::string(unqualified(self_->class_name())); }
int ScriptModule::threads() const { return engine_->threads(); }
std::vector<MissingOperator> ScriptModule::missing_operators() const {
  return find_missing_operators(*self_, engine_->operators());
}
const std::map<std::string, std::string>& ScriptModule::extra_files() const { return engine_->file().extra_files; }

}  // namespace rush
