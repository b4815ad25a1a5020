#include "rushlight/module/module.h"

#include <algorithm>

#include "base/check.h"
#include "core/format.h"
#include "core/storage.h"
#include "program/module/access.h"
#include "program/module/hook.h"
#include "program/module/persistence.h"
#include "program/module/tree.h"
#include "program/module/type_name.h"
#include "rushlight/module/extension.h"

namespace rush::nn {
namespace {

bool has_own(const Object& object, std::string_view name) {
  return std::ranges::count(object.attribute_names(), name) > 0;
}

/// The object that holds the last attribute of a dotted path, and that attribute's name. If the path leads nowhere,
/// it is as far as it got, and what was left of the path.
std::pair<std::shared_ptr<Object>, std::string_view> locate(const Module& root, std::string_view path) {
  std::shared_ptr<Object> owner = root.self().ptr();
  for (size_t dot = path.find('.'); dot != path.npos && !has_own(*owner, path); dot = path.find('.')) {
    if (!has_own(*owner, path.substr(0, dot))) break;
    const Value next = owner->attr(path.substr(0, dot));
    if (!next.is_object()) break;
    owner = next.object();
    path.remove_prefix(dot + 1);
  }
  return {owner, path};
}

[[noreturn]] void refuse_attribute(const Module& module, std::string_view path) {
  const std::string_view first = path.substr(0, path.find('.'));
  fail("{} has no attribute '{}'. Its attributes are {}", module.type_name(), has_own(module, first) ? path : first,
       join(module.attribute_names()));
}

/// The code of PyTorch's recurrent layers reads their parameters from a list, which `RNNBase` keeps in step.
void replace_flat_weight(const Module& module, const Value& old, const Value& replacement) {
  const std::optional<Member> member = find_member(module, "_flat_weights");
  const Value weights = member ? member->get() : Value();
  if (!weights.is_list()) return;
  for (Value& weight : weights.list().edit()) {
    if (weight.identity() == old.identity()) weight = replacement;
  }
}

}  // namespace

Module::Module() : access_(std::make_shared<Access>()) {}

Module::Module(const Module& other)
    : Object(other), enable_shared_from_this(other), access_(std::make_shared<Access>()) {
  const Use use(other, Reach::Own);
  registered_ = other.registered_;
  extension_ = other.extension_ ? other.extension_->copy() : nullptr;
  training_ = other.training_;
  for (const auto& hook : other.hooks_) {
    hooks_.push_back(
        std::make_shared<HookHandle::Hook>(HookHandle::Hook{hook->before, hook->after, access_, version_}));
  }
  if (std::optional<Arguments> call = other.last_call())
    last_call_ = std::make_shared<const Arguments>(*std::move(call));
}

std::shared_ptr<Module> Module::copy() const {
  check(typeid(*this) == typeid(Module), "{} can't be copied, because it doesn't override copy()", type_name());
  return std::make_shared<Module>(*this);
}

Ref<> Module::self() const {
  auto* module = const_cast<Module*>(this);
  std::shared_ptr<Module> owner = module->weak_from_this().lock();
  return owner ? std::move(owner) : std::shared_ptr<Module>(std::shared_ptr<void>(), module);
}

void Module::extend(std::shared_ptr<Extension> extension) {
  const Edit edit(*this, Reach::Own);
  extension_.swap(extension);
  if (extension_ && extension_->overrides_forward()) touch();
}

const std::string& Module::class_name() const {
  return extension_ && !extension_->class_name().empty() ? extension_->class_name() : dotted_name(typeid(*this));
}

std::string Module::type_name() const { return std::string(unqualified(class_name())); }

std::vector<Member> Module::members() const {
  auto& module = const_cast<Module&>(*this);
  Fields list;
  module.fields(list);
  for (Registered& entry : module.registered_) list.add({entry.name, entry.role, &entry.value});
  return std::move(list.members_);
}

std::vector<std::string> Module::attribute_names() const {
  const Use use(*this, Reach::Own);
  std::vector<std::string> names;
  for (Member& member : members()) names.push_back(std::move(member.name));
  names.emplace_back("training");
  return names;
}

bool Module::has_attr(std::string_view path) const {
  const Use use(*this, reach_of(path));
  const auto [owner, name] = locate(*this, path);
  return has_own(*owner, name);
}

Value Module::attr(std::string_view path) const {
  const Use use(*this, reach_of(path));
  if (const std::optional<Member> member = find_member(*this, path)) return member->get();
  if (path == "training") return is_training();
  const auto [owner, name] = locate(*this, path);
  if (name.size() == path.size()) refuse_attribute(*this, path);
  return owner->attr(name);
}

void Module::set_attr(std::string_view path, const Value& value) {
  const Edit edit(*this, reach_of(path));
  const auto [object, name] = locate(*this, path);
  auto* owner = dynamic_cast<Module*>(object.get());
  check(owner != nullptr, "'{}' lies in a {}, whose attributes can't be set", path, unqualified(object->class_name()));
  const Edit edit_of_owner(*owner, Reach::Own);
  const std::optional<Member> member = find_member(*owner, name);
  if (!member) {
    if (name == "training") return owner->set_training(value.to_bool());
    if (name == kNonPersistentBuffers) return owner->register_member(name, Member::Role::Attribute, value);
    if (!has_own(*owner, name)) refuse_attribute(*owner, name);
    fail("'{}' is a constant of {}, and was compiled into its code", name, owner->type_name());
  }
  if (member->role != Member::Role::Child) return owner->assign(*member, value);
  const Module* replacement = as_module(value);
  if (replacement == nullptr) fail("'{}' is a submodule, so it can't be set to {}", path, describe(value));
  replace_module(path, replacement->self());
}

void Module::assign(const Member& member, const Value& value) {
  try {
    if (member.role == Member::Role::Attribute) {
      member.set(value);
    } else if (const Tensor tensor = Unbox<Tensor>::from(value); member.role == Member::Role::Buffer) {
      if (tensor.defined()) tensor.storage()->hold_as(Storage::Role::Buffer);
      member.set(tensor);
    } else {
      // A plain tensor is trained if the parameter that it replaces was.
      const Value old = member.get();
      const bool is_ready = !tensor.defined() || Parameter::backs(tensor);
      member.set(is_ready ? tensor : Parameter(tensor, !old.is_tensor() || old.tensor().requires_grad()));
      if (old.is_tensor() && tensor.defined()) replace_flat_weight(*this, old, member.get());
    }
  } catch (Error& error) {
    error.name_subject(member.name);
    throw;
  }
  touch();
}

void Module::register_member(std::string_view name, Member::Role role, const Value& value) {
  check(!name.empty() && name.find('.') == name.npos, "a member's name can't be empty or hold a dot, but is '{}'",
        name);
  const Edit edit(*this, Reach::Own);
  if (const std::optional<Member> member = find_member(*this, name)) {
    check(member->role == role, "{} already has a member '{}' of another kind", type_name(), name);
    return set_attr(name, value);
  }
  check(name != "training", "the name 'training' is taken");
  check(!is_sealed(),
        "the code of {} would never use a new member '{}'. Replace a submodule, or wrap the model in a "
        "module of your own",
        type_name(), name);
  if (role == Member::Role::Child) {
    check_replacement(this, name, nullptr, value.is_none() ? Ref<>() : as_module(value)->self());
    note_rearrangement();
  }
  registered_.push_back({std::string(name), role, value});
  touch();
}

Ref<> Module::register_module(std::string_view name, const Ref<>& module) {
  register_member(name, Member::Role::Child, as_value(module));
  return module;
}

Tensor Module::register_parameter(std::string_view name, const Parameter& parameter) {
  register_member(name, Member::Role::Parameter, parameter);
  return parameter;
}

Tensor Module::register_buffer(std::string_view name, const Tensor& buffer) {
  register_member(name, Member::Role::Buffer, buffer);
  if (buffer.defined()) buffer.storage()->hold_as(Storage::Role::Buffer);
  return buffer;
}

void Module::unregister(std::string_view name) {
  const Edit edit(*this, Reach::Own);
  check(std::erase_if(registered_, [&](const Registered& entry) { return entry.name == name; }) > 0,
        "{} has no registered member '{}'", type_name(), name);
  note_rearrangement();
  touch();
}

Module* as_module(const Value& value) {
  return value.is_object() && value.object()->is_module() ? static_cast<Module*>(value.object().get()) : nullptr;
}

Value as_value(const Ref<>& module) { return std::shared_ptr<Object>(module.ptr()); }

}  // namespace rush::nn
