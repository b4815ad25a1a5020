#include "program/ir/instance.h"

#include <algorithm>

#include "base/check.h"
#include "base/settings.h"
#include "core/conform.h"
#include "core/format.h"
#include "core/storage.h"
#include "program/ir/outline.h"
#include "program/ir/submodules.h"
#include "program/module/access.h"
#include "program/module/modes.h"

namespace rush::ir {

nn::Arity arity_of(const Function& method) {
  const std::vector<Parameter>& parameters = method.signature().parameters;
  const auto is_required = [](const Parameter& parameter) { return !parameter.default_value; };
  return {static_cast<size_t>(std::ranges::count_if(parameters, is_required)), parameters.size()};
}

Instance::Instance(std::shared_ptr<const Class> cls)
    : cls_(std::move(cls)), slots_(cls_->fields().size()), is_state_(slots_.size()) {}

Instance* Instance::find(const Value& value) {
  return value.is_object() ? dynamic_cast<Instance*>(value.object().get()) : nullptr;
}

Instance& Instance::of(const Value& value) {
  Instance* instance = find(value);
  if (instance == nullptr) fail("expected a module or an object, but got {}", describe(value));
  return *instance;
}

std::vector<std::string> Instance::attribute_names() const {
  const nn::Use use(*this, nn::Reach::Own);
  std::vector<std::string> names;
  names.reserve(slots_.size() + cls_->constants.size());
  for (const Field& field : cls_->fields()) names.push_back(field.name);
  for (const auto& [name, value] : cls_->constants) names.push_back(name);
  return names;
}

Value Instance::attr(std::string_view path) const {
  const nn::Use use(*this, nn::Reach::Own);
  if (const std::optional<size_t> slot = cls_->find_field(path)) return slots_[*slot];
  const auto constant = cls_->constants.find(path);
  return constant != cls_->constants.end() ? constant->second : Module::attr(path);
}

const Function* Instance::find_method(std::string_view name) const {
  const Function* method = cls_->find_method(name);
  return method == nullptr && nn::is_forward(name) ? cls_->find_method("forward") : method;
}

void Instance::edit_class(FunctionRef<void(Class&)> edit) {
  const auto own = std::make_shared<Class>(*cls_);
  edit(*own);
  cls_ = own;
  touch();
}

void Instance::set_method(const Function& method) {
  edit_class([&](Class& own) {
    std::erase(own.methods, own.find_method(method.signature().name));
    own.methods.push_back(&method);
  });
}

void Instance::add_field(Field field, Value value) {
  edit_class([&](Class& own) { own.add_field(std::move(field)); });
  slots_.push_back(std::move(value));
  is_state_.push_back(false);
}

size_t Instance::slot_of(std::string_view name) const {
  if (const std::optional<size_t> slot = cls_->find_field(name)) return *slot;
  check(!cls_->constants.contains(name), "'{}' is a constant of {}, and was compiled into its code", name,
        unqualified(cls_->name));
  fail("{} has no attribute '{}'. Its attributes are {}", unqualified(cls_->name), name, join(attribute_names()));
}

void Instance::set(size_t slot, Value value) {
  slots_[slot] = std::move(value);
  if (!is_state_[slot]) touch();
}

void Instance::mark_state(size_t slot) {
  if (is_state_[slot]) return;
  is_state_[slot] = true;
  touch();
}

void Instance::fields(nn::Fields& list) {
  using Role = nn::Member::Role;
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    const Field& field = cls_->fields()[slot];
    const Role role = nn::as_module(slots_[slot]) != nullptr ? Role::Child
                      : field.role == Field::Role::Parameter ? Role::Parameter
                      : field.role == Field::Role::Buffer    ? Role::Buffer
                                                             : Role::Attribute;
    list.add({field.name, role, &slots_[slot]});
  }
}

Value Instance::invoke(std::string_view method, const Arguments& arguments) {
  if (executor == nullptr) fail("this {} belongs to no model, so it can't be called", type_name());
  return executor->call(*this, method, arguments);
}

nn::Arity Instance::arity() const {
  const Function* forward = cls_->find_method("forward");
  return forward != nullptr ? arity_of(*forward) : nn::Arity();
}

bool Instance::is_training() const {
  const std::optional<size_t> slot = cls_->find_field("training");
  return slot && nn::read_mode(*this, slots_[*slot].is_bool() && slots_[*slot].to_bool());
}

void Instance::set_training(bool mode) {
  if (nn::tracer_takes_mode(*this, mode)) return;
  if (executor && !executor->has_warned_of_mode && has_mode_baked_in(*cls_, !mode)) {
    executor->has_warned_of_mode = true;
    warn(
        fmt::format("{0}() doesn't change the dropout and batch norm of this model, which were recorded in {1} mode. "
                    "To switch them, script the model, or trace it with Rushlight",
                    mode ? "train" : "eval", mode ? "eval" : "training"));
  }
  const std::optional<size_t> slot = cls_->find_field("training");
  if (slot && !equal(slots_[*slot], mode)) set(*slot, mode);
}

void Instance::set_class(std::shared_ptr<const Class> cls) {
  std::vector<Value> slots(cls->fields().size());
  std::vector<bool> is_state(slots.size());
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    const std::optional<size_t> old = cls_->find_field(cls->fields()[slot].name);
    if (!old) continue;
    slots[slot] = slots_[*old];
    is_state[slot] = is_state_[*old];
  }
  cls_ = std::move(cls);
  slots_ = std::move(slots);
  is_state_ = std::move(is_state);
  touch();
}

void Instance::assign(const nn::Member& member, const Value& value) {
  const std::shared_ptr<const Class> before = cls_;
  if (executor && executor->retyper && !is_instance(value, cls_->fields()[slot_of(member.name)].type)) {
    executor->retyper->before_assigning(*this, member.name, value);
  }
  if (cls_ != before) return set_attr(member.name, value);
  const size_t slot = slot_of(member.name);
  const bool is_parameter = member.role == nn::Member::Role::Parameter;
  Value conformed = conform(value, cls_->fields()[slot].type, member.name);
  if (is_parameter || member.name == "training") return Module::assign(member, conformed);
  // A plain attribute that is set more than once is more like an argument than a weight.
  const bool is_weight = member.role == nn::Member::Role::Buffer || !is_state(slot);
  if (conformed.is_tensor() && is_weight) conformed.tensor().storage()->hold_as(Storage::Role::Buffer);
  mark_state(slot);
  set(slot, std::move(conformed));
}

void Instance::find_uses(const std::string& path, nn::Uses& uses) {
  if (cls_->is_flattened && !outline(*this, path)) uses.erased_by = "export";
  if (std::ranges::count(cls_->inlined, path) > 0) uses.erased_by = "tracing";
  add_uses(*cls_, path, uses);
}

}  // namespace rush::ir
