#include "frontend/trace/mirror.h"

#include <algorithm>
#include <utility>

#include "base/fork.h"
#include "core/format.h"
#include "core/value_types.h"
#include "program/module/persistence.h"
#include "program/module/tree.h"
#include "program/source/spelling.h"

namespace rush::tracing {
namespace {

std::shared_ptr<ir::Class> module_class(std::string name) {
  auto cls = std::make_shared<ir::Class>();
  cls->name = std::move(name);
  cls->is_module = true;
  return cls;
}

std::string unused_name(const ir::Instance& owner, const std::string& stem) {
  std::string name = stem;
  for (int number = 1; owner.has_attr(name); ++number) name = stem + std::to_string(number);
  return name;
}

}  // namespace

Mirror::Mirror(const nn::Ref<>& module) : original_(module.as<ir::Instance>() == nullptr ? module : nn::Ref<>()) {
  unclaimed_ = original_ ? ir::Instance::of(reflect(original_, "")).handle()
                         : std::make_shared<ir::Instance>(module_class("Trace"));
  mirrors_[""] = unclaimed_;
  if (!original_) return;
  std::set<const void*>& insiders = insiders_.emplace();
  for (const Value& member : listed_) insiders.insert(member.identity());
}

std::shared_ptr<ir::Instance> Mirror::root() { return unclaimed_ ? std::exchange(unclaimed_, nullptr) : at(""); }

bool Mirror::traces_through(const nn::Module& module) const {
  if (dynamic_cast<const ir::Instance*>(&module) != nullptr) return false;
  const auto is_opaque = [](const auto& entry) { return entry.second->is_opaque(); };
  return &module == original_.get() || std::ranges::any_of(module.named_modules(), is_opaque);
}

Value Mirror::reflect(const nn::Ref<>& module, const std::string& path) {
  const auto note = [&](const Value& member, const std::string& where) {
    paths_[member.identity()].push_back(where);
    listed_.push_back(member);
  };
  const std::vector<std::string> earlier = paths_of(nn::as_value(module).identity());
  note(nn::as_value(module), path);
  const bool is_mirrored = traces_through(*module);
  const std::shared_ptr<ir::Class> cls = module_class(module->class_name());
  std::vector<Value> slots;
  for (const nn::Member& member : module->members()) {
    Value value = member.get();
    if (value.is_tensor()) {
      note(value, nn::join_path(path, member.name));
      const bool is_parameter = member.role == nn::Member::Role::Parameter;
      const ir::Field::Role role = is_parameter ? ir::Field::Role::Parameter : ir::Field::Role::Buffer;
      cls->add_field({member.name, {Type::Kind::Tensor}, is_outsider(*module) ? ir::Field::Role::Attribute : role});
    } else if (const nn::Module* child = nn::as_module(value)) {
      value = reflect(child->self(), nn::join_path(path, member.name));
      cls->add_field({member.name});
    } else if (member.name == nn::kNonPersistentBuffers) {
      cls->add_field({member.name, type_of(value)});
    } else {
      continue;
    }
    slots.push_back(std::move(value));
  }
  if (!is_mirrored) return nn::as_value(module);

  std::shared_ptr<ir::Instance> mirror = earlier.empty() ? nullptr : at(earlier[0]);
  if (mirror == nullptr) {
    cls->add_field({"training", {Type::Kind::Bool}});
    slots.emplace_back(module->is_training());
    mirror = std::make_shared<ir::Instance>(cls);
    for (size_t slot = 0; slot < slots.size(); ++slot) mirror->set(slot, slots[slot]);
    originals_.push_back(module);
  }
  mirrors_[path] = mirror;
  return std::shared_ptr<Object>(mirror);
}

const std::string& Mirror::adopt(const nn::Ref<>& module) {
  const void* identity = nn::as_value(module).identity();
  if (paths_of(identity).empty()) {
    const NoFork no_fork;
    const std::shared_ptr<ir::Instance> owner = at("");
    const std::string name = unused_name(*owner, scripting::as_identifier(module->type_name()));
    owner->add_field({name}, reflect(module, name));
  }
  return paths_of(identity).front();
}

void Mirror::adopt(const Tensor& state) {
  if (!paths_of(state.identity()).empty()) return;
  const NoFork no_fork;
  const std::shared_ptr<ir::Instance> owner = at("");
  const std::string name = unused_name(*owner, "state");
  owner->add_field({name, {Type::Kind::Tensor}}, state);
  paths_[state.identity()].push_back(name);
  listed_.emplace_back(state);
}

bool Mirror::is_outsider(const nn::Module& module) const {
  return insiders_ && !insiders_->contains(nn::as_value(module.self()).identity());
}

bool Mirror::is_replaced(const std::string& path) const {
  const std::string above(qualifier(path));
  if (path.empty() || !mirrors_.contains(path) || !mirrors_.contains(above)) return false;
  const std::shared_ptr<ir::Instance> mirror = at(path);
  if (mirror == nullptr) return true;
  // It may still be in use inside a module that wraps one above it.
  const std::shared_ptr<ir::Instance> owner = at(above);
  return owner == nullptr || nn::as_module(owner->attr(unqualified(path))) != mirror.get();
}

std::optional<bool> Mirror::mode_at(const std::string& path) const {
  if (const auto found = mirrors_.find(path); found != mirrors_.end()) {
    if (const std::shared_ptr<ir::Instance> mirror = found->second.lock()) return mirror->is_training();
  }
  const std::string flag = nn::join_path(path, "training");
  return at("")->has_attr(flag) ? std::optional(at("")->attr(flag).to_bool()) : std::nullopt;
}

Flags Mirror::flags() const {
  Flags flags;
  for (const auto& [path, held] : mirrors_) {
    const std::shared_ptr<ir::Instance> mirror = held.lock();
    if (mirror != nullptr && (original_ || !path.empty())) flags.emplace(path, mirror->is_training());
  }
  return flags;
}

void Mirror::clear_methods() const {
  for (const auto& [path, held] : mirrors_) {
    const std::shared_ptr<ir::Instance> mirror = held.lock();
    if (mirror != nullptr && !mirror->cls()->methods.empty())
      mirror->edit_class([](ir::Class& cls) { cls.methods.clear(); });
  }
}

const std::vector<std::string>& Mirror::paths_of(const void* identity) const {
  const auto found = paths_.find(identity);
  return found == paths_.end() ? made_once([] { return std::vector<std::string>(); }) : found->second;
}

}  // namespace rush::tracing
