// Modules and functions that TorchScript has compiled already. Their code stays in their own archive's library. It is
// typed by its declarations, and generated code reaches it through names that are linked to that library.

#include <algorithm>

#include "frontend/python/rules.h"
#include "program/ir/instance.h"
#include "program/ir/submodules.h"

namespace rush::scripting::staged {
namespace {

/// The name of the Python class that a loaded one was compiled from.
std::string unmangled(std::string name) {
  const size_t mark = name.find("___torch_mangle_");
  return mark == name.npos ? name : name.erase(mark, name.find('.', mark) + 1 - mark);
}

StagedValue call_declared(Body& body, const ir::Function& function, const std::string& callee, const Call& call) {
  Library& library = *function.source.library;
  const std::vector<Parameter>& parameters = function.signature().parameters;
  std::vector<std::string_view> names(parameters.size());
  std::ranges::transform(parameters, names.begin(), &Parameter::name);
  const std::vector<const StagedValue*> placed = place_arguments(
      function.qualified_name(), names, std::ranges::count(parameters, false, &Parameter::keyword_only), call);
  StagedValues values(call.values.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (placed[i] != nullptr) {
      const Type type = body.program.linked(parameters[i].type, library);
      // The archive has a class of its own for what was one class in Python.
      if (placed[i]->is(Kind::Class) && find_kind(type, Kind::Class) != nullptr && !accepts(type, placed[i]->type))
        unsupported(fmt::format("passing {} to code that TorchScript has compiled", describe(*placed[i])));
      values[placed[i] - call.values.data()] =
          coerce(body, *placed[i], type, fmt::format("the argument '{}'", names[i]), Leniency::Operator);
    } else if (!parameters[i].default_value) {
      reject(fmt::format("{} needs the argument '{}'", function.qualified_name(), names[i]));
    }
  }
  return body.let(body.program.linked(function.signature().result, library),
                  fmt::format("{}({})", callee, spell(values, call.keywords)));
}

}  // namespace

const ir::Function* ObjectType::loaded_method(std::string_view name) const {
  const ir::Function* method = loaded != nullptr ? loaded->find_method(name) : nullptr;
  return method != nullptr && method->source.def != nullptr ? method : nullptr;
}

const std::string& Program::link(const Definition& definition) {
  std::string& name = link_names_[&definition];
  if (name.empty()) {
    name = unique_name(fmt::format("__torch__.linked.{}", unqualified(definition.name)));
    output.links[name] = &definition;
  }
  return name;
}

Type Program::linked(const Type& type, Library& library) {
  if (type.kind == Kind::Enum || type.kind == Kind::Interface || type.kind == Kind::Future)
    unsupported(fmt::format("passing {} to or from code that TorchScript has compiled", to_string(type)));
  if (type.kind == Kind::Class) {
    const std::string& name = type.names->type;
    const bool is_native = name.starts_with("__torch__.torch.classes.");
    return (is_native ? linked_object_type(name, nullptr) : loaded_type(*library.class_named(name))).type;
  }
  Type result = type;
  for (Type& part : result.arguments) part = linked(part, library);
  if (type.names) {
    result.names =
        std::make_shared<const TupleNames>(TupleNames{link(library.definition(type.names->type)), type.names->fields});
  }
  return result;
}

ObjectType& Program::loaded_type(const ir::Class& cls) {
  return linked_object_type(link(cls.library->definition(cls.name)), &cls);
}

ObjectType& Program::linked_object_type(const std::string& name, const ir::Class* loaded) {
  if (const auto known = objects_by_name_.find(name); known != objects_by_name_.end()) return *known->second;
  Entity cls = {.kind = loaded != nullptr && loaded->is_module ? Entity::Kind::ModuleClass : Entity::Kind::Class,
                .name = loaded != nullptr ? unmangled(loaded->name) : name};
  cls.items = {sources.keep(cls)};
  ObjectType& object = add_object_type({.cls = sources.keep(cls), .is_linked = true, .loaded = loaded}, name);
  if (loaded == nullptr) return object;

  for (const ir::Field& field : loaded->fields()) {
    using Role = Entity::Member::Role;
    Attribute attribute = {.key = {object.cls, field.name},
                           .role = field.role == ir::Field::Role::Parameter ? Role::Parameter
                                   : field.role == ir::Field::Role::Buffer  ? Role::Buffer
                                                                            : Role::Attribute,
                           .basis = Attribute::Basis::Declared};
    try {
      attribute.type = linked(field.type, *loaded->library);
      attribute.is_child = attribute.type.kind == Kind::Class && object_type(attribute.type).is_module();
    } catch (const Fault&) {
      // An attribute that only the archive's own code uses may hold anything.
      attribute.basis = Attribute::Basis::Unusable;
      attribute.entity = sources.keep({.name = to_string(field.type)});
    }
    object.attributes.push_back(std::move(attribute));
  }
  for (const auto& [constant, value] : loaded->constants) {
    if (const std::optional<Type> type = type_of(value)) {
      object.attributes.push_back(
          {.key = {object.cls, constant}, .basis = Attribute::Basis::Final, .type = *type, .value = value});
    }
  }
  return object;
}

StagedValue call_loaded_method(Body& body, const StagedValue& owner, const std::string& name, const Call& call) {
  const ObjectType& object = body.program.object_type(owner.type);
  const StagedValue result = call_declared(body, *object.loaded_method(name), owner.code + "." + name, call);
  // Nothing says which attributes it assigns.
  for (const Attribute& attribute : object.attributes) {
    if (is_union(attribute.type)) body.note_assigned(attribute.name());
  }
  return result;
}

StagedValue call_loaded_function(Body& body, const Entity& function, const Call& call) {
  const ir::Function* called = nullptr;
  ir::for_each_node(ir::Instance::of(function.value).find_method("forward")->graph().body, [&](const ir::Node& node) {
    if (node.kind == ir::Node::Kind::Call) called = node.function;
  });
  if (called == nullptr) unsupported(fmt::format("calling {}", function.name));
  return call_declared(body, *called, body.program.link(*called->source.owner), call);
}

}  // namespace rush::scripting::staged
