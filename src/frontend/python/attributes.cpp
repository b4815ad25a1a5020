// Reading and assigning attributes.

#include <algorithm>

#include "frontend/python/rules.h"
#include "program/module/tree.h"

namespace rush::scripting::staged {
namespace {

using Basis = Attribute::Basis;

StagedValue bound_method(const StagedValue& owner, const std::string& name, const Entity* function = nullptr) {
  return {.form = Form::Method, .items = {owner}, .entity = function, .text = name};
}

/// What a class defines, seen through an instance of it. The bases up to `after` are left out.
std::optional<StagedValue> class_member(Body& body, const StagedValue& owner, const Entity& cls,
                                        const std::string& name, const Entity* after) {
  const Inherited found = body.program.sources.inherited(cls, name, after);
  const bool is_built_in = found.entity == nullptr || (is_stock_container(*found.owner) && name != "forward");
  if (is_built_in) {
    const bool exists = owner.is(Kind::Class) && is_module_method(body.program.object_type(owner.type), name);
    return exists ? std::optional(bound_method(owner, name)) : std::nullopt;
  }
  switch (found.entity->kind) {
    case Entity::Kind::Property:
      return call_function(body, *found.entity->items[0], {{owner}}, "__" + name + "_getter");
    case Entity::Kind::StaticMethod:
      return of_entity(*found.entity->items[0]);
    case Entity::Kind::ClassMethod:
      return bound_method(of_entity(cls), name, found.entity->items[0]);
    default:
      return unwrapped(*found.entity).kind == Entity::Kind::Function ? bound_method(owner, name, found.entity)
                                                                     : load(body, *found.entity);
  }
}

std::optional<StagedValue> tuple_field(Body& body, const StagedValue& tuple, const std::string& name) {
  const auto& names = tuple.type.names ? tuple.type.names : tuple.result_names;
  if (!names) return std::nullopt;
  const int64_t position = std::ranges::find(names->fields, name) - names->fields.begin();
  const Entity* cls = body.program.record_class(tuple.type);
  if (position == std::ssize(names->fields))
    return cls != nullptr ? class_member(body, tuple, *cls, name, nullptr) : std::nullopt;
  if (tuple.is(Kind::Tuple)) return get_item(body, tuple, {{Index::Kind::Item, {constant(position)}}});
  if (tuple.constant) return constant((*tuple.constant)[position]);
  return body.let(constant(cls->value[0][position]).type, spell_attribute(tuple.code, name));
}

std::optional<StagedValue> entity_member(Body& body, const Entity& owner, const std::string& name) {
  const Entity* member = body.program.sources.member(owner, name);
  if (member == nullptr) return std::nullopt;
  if (member->kind == Entity::Kind::ClassMethod) return bound_method(of_entity(owner), name, member->items[0]);
  return load(body, member->kind == Entity::Kind::StaticMethod ? *member->items[0] : *member);
}

}  // namespace

StagedValue read_attribute(Body& body, const StagedValue& owner, const Attribute& attribute) {
  if (attribute.basis == Basis::Unusable) {
    const Entity& held = *attribute.entity;
    unsupported(fmt::format("the attribute '{}', which holds {},", attribute.name(),
                            held.kind == Entity::Kind::Data ? rush::describe(held.value) : held.name));
  }
  if (attribute.role == Entity::Member::Role::Method) return bound_method(owner, attribute.name(), attribute.entity);
  if (attribute.basis == Basis::Static) return load(body, *attribute.entity);
  StagedValue value = attribute.is_constant() ? load(body, attribute.value, attribute.type)
                      : attribute.type.kind == Kind::None
                          ? constant({})
                          : body.let(attribute.type, spell_attribute(owner.code, attribute.name()));
  value.attribute = &attribute;
  value.is_dtype = attribute.entity != nullptr && attribute.entity->name == "dtype";
  if (attribute.is_child) value.text = nn::join_path(owner.text, attribute.name());
  body.suspect(value);
  return value;
}

std::optional<StagedValue> find_attribute(Body& body, const StagedValue& owner, const std::string& name) {
  if (owner.form == Form::Entity || (owner.entity != nullptr && owner.entity->kind == Entity::Kind::CustomTuple))
    return entity_member(body, *owner.entity, name);
  if (owner.form == Form::Super)
    return class_member(body, owner.items[0], *body.program.object_type(owner.items[0].type).cls, name, owner.entity);
  if (owner.form == Form::Choice && owner.text.empty()) {
    StagedValue method = owner;
    method.text = name;
    return method;
  }
  if (!owner.is_value()) return std::nullopt;
  // Forked work runs at once, so any value may be a future.
  if (name == "wait" && !owner.is(Kind::Class)) return bound_method(owner, name);
  // And any int or string may be a member of an IntEnum or a StrEnum.
  if (owner.is(Kind::Int) || owner.is(Kind::String)) {
    if (name == "value") return owner;
    if (name == "name")
      unsupported("the name of a member of an IntEnum or a StrEnum", "Derive the class from Enum alone");
  }
  switch (owner.type.kind) {
    case Kind::Class: {
      const ObjectType& object = body.program.object_type(owner.type);
      if (object.loaded_method(name) != nullptr) return bound_method(owner, name);
      const Attribute* attribute = object.find(name);
      return attribute != nullptr ? read_attribute(body, owner, *attribute)
                                  : class_member(body, owner, *object.cls, name, nullptr);
    }
    case Kind::Tensor:
      if (std::optional<StagedValue> plain = tensor_attribute(body, owner, name)) return plain;
      return bound_method(owner, name);
    case Kind::Tuple:
    case Kind::Enum:
      return tuple_field(body, owner, name);
    case Kind::Device:
      return name == "type" || name == "index" ? std::optional(call_operator(body, "prim::" + name, {{owner}}))
                                               : std::nullopt;
    case Kind::List:
    case Kind::Dict:
    case Kind::String:
      return bound_method(owner, name);
    default:
      return std::nullopt;
  }
}

StagedValue get_attribute(Body& body, const StagedValue& owner, const std::string& name) {
  if (std::optional<StagedValue> found = find_attribute(body, owner, name)) return *found;
  if (owner.form == Form::Entity && owner.entity->kind == Entity::Kind::Opaque)
    unsupported(fmt::format("using {}", owner.entity->name));
  reject(fmt::format("{} has no attribute '{}'", describe(owner), name), {owner});
}

void set_attribute(Body& body, const StagedValue& owner, const std::string& name, const StagedValue& value,
                   const Declared& declared) {
  if (!owner.is(Kind::Class)) reject(fmt::format("the attributes of {} can't be assigned", describe(owner)), {owner});
  ObjectType& object = body.program.object_type(owner.type);
  const Entity* property = body.program.sources.inherited(*object.cls, name).entity;
  if (property != nullptr && property->kind == Entity::Kind::Property) {
    if (property->items.size() < 2) reject(fmt::format("the property '{}' has no setter", name));
    call_function(body, *property->items[1], {{owner, value}}, "__" + name + "_setter");
    return;
  }
  if (object.is_open && object.find(name) == nullptr) {
    const Declared annotation = declared.type ? declared : body.program.declared_attribute(*object.cls, name);
    object.attributes.push_back(
        {.key = {object.cls, name}, .type = annotation.binds() ? *annotation.type : as_value(body, value).type});
  }
  const Attribute* attribute = object.find(name);
  if (attribute == nullptr) reject(fmt::format("{} has no attribute '{}'. Set it in __init__", describe(owner), name));
  const bool is_first = body.program.decisions.assigned.insert(attribute->key).second;
  if (attribute->basis == Basis::Narrowed || attribute->basis == Basis::Pinned) throw Reconsider();
  // The annotation of an attribute that holds an object is read only once it is known to be assigned.
  if (is_first && !conversion_cost(value, attribute->type)) throw Reconsider();
  if (!attribute->is_field()) reject(fmt::format("the attribute '{}' is a constant, so it can't be assigned", name));
  if (!conversion_cost(value, attribute->type)) {
    guess_again(body, value, without_none(attribute->type));
    reject(fmt::format("the attribute '{}' is {}, so it can't be assigned {}", name, to_string(attribute->type),
                       describe(value)),
           {{.type = attribute->type, .attribute = attribute}});
  }
  if (!is_identifier(name)) unsupported(fmt::format("assigning an attribute called '{}'", name));
  body.emit(fmt::format("{}.{} = {}", owner.code, name, convert(body, value, attribute->type).code));
  body.note_assigned(name);
}

std::optional<StagedValue> call_special(Body& body, const StagedValue& operand, const std::string& method,
                                        StagedValues arguments) {
  if (!operand.is(Kind::Class)) return std::nullopt;
  const ObjectType& object = body.program.object_type(operand.type);
  if (object.loaded_method(method) != nullptr) return call_loaded_method(body, operand, method, {std::move(arguments)});
  const Inherited found = body.program.sources.inherited(*object.cls, method);
  if (found.entity == nullptr || is_stock_container(*found.owner)) return std::nullopt;
  return call_function(body, *found.entity, Call{std::move(arguments)}.after(operand), method);
}

StagedValue compile_implied_call(Body& body, const StagedValue& object, const std::string& method,
                                 StagedValues arguments) {
  const Override dropped(body.code, Code());
  const std::optional<StagedValue> result = call_special(body, object, method, std::move(arguments));
  if (!result) reject(fmt::format("{} has no method '{}'", describe(object), method));
  return *result;
}

}  // namespace rush::scripting::staged
