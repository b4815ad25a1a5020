// The first stage of typing: attributes get their types from the instance that has them.

#include <algorithm>

#include "core/format.h"
#include "frontend/python/program.h"
#include "frontend/python/spelling.h"
#include "program/ir/instance.h"
#include "program/module/tree.h"

namespace rush::scripting::staged {
namespace {

/// As TorchScript does, it makes tuples of lists. Nothing if the value can't be a constant.
std::optional<Value> frozen(const Value& value) {
  if (value.kind() <= Value::Kind::Device) return value;
  if (!value.is_sequence()) return std::nullopt;
  std::vector<Value> items;
  for (const Value& item : value.items()) {
    const std::optional<Value> part = frozen(item);
    if (!part) return std::nullopt;
    items.push_back(*part);
  }
  return Tuple(std::move(items), value.is_tuple() ? value.tuple().names() : nullptr);
}

bool is_empty_container(const Value& value) {
  return value.is_dict() ? value.dict().entries().empty() : value.is_list() && value.items().empty();
}

}  // namespace

const Attribute* ObjectType::find(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

Type Program::held_type(const Entity& held, const std::string& path) {
  if (held.kind == Entity::Kind::Instance) return object_type(held, path).type;
  if (held.kind != Entity::Kind::Collection) {
    const std::optional<Type> type = held.kind == Entity::Kind::Data ? type_of(held.value) : std::nullopt;
    if (!type || !is_instance(held.value, *type)) unsupported("this value beside objects");
    return *type;
  }
  std::vector<Type> items(held.items.size());
  std::ranges::transform(held.items, items.begin(), [&](const Entity* item) { return held_type(*item, path); });
  if (held.name == "tuple") return {Type::Kind::Tuple, std::move(items)};
  if (held.name == "list") return list_of(union_of(items));
  const Type key = constant(held.value[0]).type;
  if (!is_instance(held.value, list_of(key))) unsupported("a dict with keys of several types");
  return dict_of(key, union_of(items));
}

Attribute Program::type_attribute(const Entity& cls, const Entity::Member& member, const std::string& path) {
  using Basis = Attribute::Basis;
  const Entity& held = *member.entity;
  Attribute attribute = {.key = {&cls, member.name}, .role = member.role, .entity = &held};
  if (held.kind == Entity::Kind::Instance || held.kind == Entity::Kind::Collection) {
    attribute.type = held_type(held, nn::join_path(path, member.name));
    attribute.is_child = held.kind == Entity::Kind::Instance && held.items[0]->kind == Entity::Kind::ModuleClass;
    if (!attribute.is_child && decisions.assigned.contains(attribute.key)) {
      const std::optional<Type> declared = declared_attribute(cls, member.name).type;
      if (declared && declared->kind == Type::Kind::Optional) attribute.type = optional_of(attribute.type);
    }
    return attribute;
  }
  if (held.kind == Entity::Kind::LoadedModule) {
    attribute.type = loaded_type(*ir::Instance::of(held.value).cls()).type;
    attribute.is_child = true;
    return attribute;
  }
  std::optional<Type> type = held.kind == Entity::Kind::Data ? type_of(held.value) : std::nullopt;
  if (!type) {
    const bool is_data = held.kind == Entity::Kind::Data || held.kind == Entity::Kind::Opaque;
    attribute.basis = is_data ? Basis::Unusable : Basis::Static;
    return attribute;
  }

  Declared annotation = declared_attribute(cls, member.name);
  if (member.annotation != nullptr) annotation = declared(*member.annotation, cls);
  if (member.name == "training") annotation = {.type = kBool};
  const bool is_assigned = decisions.assigned.contains(attribute.key);
  const bool is_pinned = !is_assigned && decisions.pinned.contains(attribute.key);
  Value value = held.value;

  // An annotation that the value contradicts is passed over, since the instance is what will run.
  const bool is_guide = annotation.binds() || (annotation.type && is_empty_container(value));
  const std::optional<Value> fitted = is_guide ? fit(value, *annotation.type) : std::nullopt;
  if (fitted && (is_assigned || annotation.type->kind != Type::Kind::Any)) {
    value = *fitted;
    type = annotation.type;
    attribute.basis = annotation.binds() ? Basis::Declared : Basis::Inferred;
    if (is_union(*type) && !is_assigned) {
      const std::vector<Type> members = alternatives(*type);
      attribute.declared =
          std::exchange(type, *std::ranges::find_if(members, [&](const Type& one) { return is_instance(value, one); }));
      attribute.basis = Basis::Narrowed;
    }
  }
  const bool may_be_constant = member.role == Entity::Member::Role::Attribute && is_identifier(member.name);
  if (const auto fixed = may_be_constant && (annotation.is_final || is_pinned) ? frozen(value) : std::nullopt) {
    value = *fixed;
    type = type_of(value);
    attribute.basis = annotation.is_final ? Basis::Final : Basis::Pinned;
  }
  attribute.type = *type;
  const std::optional<Value> typed = fit(value, *type);
  attribute.value = typed.value_or(Value());
  if (!typed) attribute.basis = Basis::Unusable;
  return attribute;
}

ObjectType& Program::object_type(const Entity& instance, const std::string& path) {
  if (const auto known = objects_by_entity_.find(&instance); known != objects_by_entity_.end()) {
    return *known->second;
  }
  ObjectType object = {.cls = instance.items[0], .path = path};
  std::string key = fmt::format("{}", static_cast<const void*>(object.cls));
  for (Entity::Member member : instance.members) {
    if (const auto set = overrides.find({&instance, member.name}); set != overrides.end()) member.entity = set->second;
    const void* identity = member.entity;
    if (member.role == Entity::Member::Role::PreHook || member.role == Entity::Member::Role::Hook) {
      (member.role == Entity::Member::Role::Hook ? object.hooks : object.pre_hooks).push_back(member.entity);
      key += fmt::format("\n{} {}", static_cast<int>(member.role), identity);
      continue;
    }
    Attribute& attribute = object.attributes.emplace_back(Attribute{{object.cls, member.name}, member.role});
    try {
      attribute = type_attribute(*object.cls, member, path);
    } catch (const Fault&) {
      // An attribute that no code uses may hold anything.
      attribute.basis = Attribute::Basis::Unusable;
      attribute.entity = member.entity;
    }
    key += fmt::format("\n{} {} {} ", member.name, static_cast<int>(member.role), static_cast<int>(attribute.basis));
    if (attribute.basis == Attribute::Basis::Static) key += fmt::format("{}", identity);
    key += attribute.is_constant() ? literal(attribute.value, attribute.type) : spell(attribute.type);
  }

  Compiled::Instance& typed = output.instances[&instance];
  typed.attributes.assign(object.attributes.begin(), object.attributes.end());
  ObjectType*& shared = objects_by_key_[key];
  if (shared == nullptr) shared = &add_object_type(std::move(object), unique_name(instance.items[0]->name));
  typed.class_name = shared->type.names->type;
  return *(objects_by_entity_[&instance] = shared);
}

ObjectType& Program::constructed_type(const Entity& cls) {
  ObjectType*& object = objects_by_entity_[&cls];
  if (object != nullptr) return *object;
  const auto held = std::ranges::find(objects_, &cls, &ObjectType::cls);
  if (held != objects_.end()) {
    decisions.makes_held_class = true;
    if (decisions.shares_held_types) return *(object = &*held);
  }
  return *(object = &add_object_type({.cls = &cls, .is_open = true}, unique_name(cls.name)));
}

ObjectType& Program::add_object_type(ObjectType object, const std::string& name) {
  object.type = {.kind = Type::Kind::Class, .names = std::make_shared<const TupleNames>(TupleNames{name})};
  return *(objects_by_name_[name] = &objects_.emplace_back(std::move(object)));
}

}  // namespace rush::scripting::staged
