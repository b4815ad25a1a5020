// Calls of modules, and PyTorch's containers of them.

#include <algorithm>

#include "frontend/python/rules.h"
#include "program/module/tree.h"

namespace rush::scripting::staged {
namespace {

constexpr std::string_view kContainers = "__torch__.torch.nn.modules.container.";

bool is_keyed(const Entity& cls) {
  return derives_from(cls, fmt::format("{}ModuleDict", kContainers)) ||
         derives_from(cls, fmt::format("{}ParameterDict", kContainers));
}

/// The attributes, each as its key, its value or both. They are read only as they are needed.
StagedValue listing(Body& body, const StagedValue& module, const std::vector<const Attribute*>& held, bool keys,
                    bool values) {
  const ObjectType& object = body.program.object_type(module.type);
  const auto item = [&body, module, held, keys, values](const StagedValue& index) {
    const Attribute& attribute = *held[index.constant->to_int()];
    if (!values) return constant(attribute.name());
    return keys ? tuple_of({constant(attribute.name()), read_attribute(body, module, attribute)})
                : read_attribute(body, module, attribute);
  };
  return of_series({.length = constant(held.size()),
                    .item = item,
                    .unrolled = held.size(),
                    .is_sequential = derives_from(*object.cls, fmt::format("{}Sequential", kContainers))});
}

StagedValue listing(Body& body, const StagedValue& module, bool keys, bool values) {
  return listing(body, module, contents(body.program.object_type(module.type)), keys, values);
}

void add_modules(Body& body, const StagedValue& module, const std::string& path, bool named, StagedValues& all) {
  all.push_back(named ? tuple_of({constant(path), module}) : module);
  for (const Attribute& attribute : body.program.object_type(module.type).attributes) {
    if (attribute.is_child)
      add_modules(body, read_attribute(body, module, attribute), nn::join_path(path, attribute.name()), named, all);
  }
}

/// As in TorchScript, those of its children are left out.
StagedValue own_tensors(Body& body, const StagedValue& module, Entity::Member::Role role) {
  std::vector<const Attribute*> held;
  for (const Attribute& attribute : body.program.object_type(module.type).attributes) {
    if (attribute.role == role && attribute.type.kind != Kind::None) held.push_back(&attribute);
  }
  return listing(body, module, held, true, true);
}

}  // namespace

bool is_stock_container(const Entity& cls) { return cls.name.starts_with(kContainers); }

bool is_container(const Entity& cls) {
  return std::ranges::any_of(cls.items, [](const Entity* base) { return is_stock_container(*base); });
}

std::vector<const Attribute*> contents(const ObjectType& object) {
  const auto holds = [&](const char* kind) {
    return derives_from(*object.cls, fmt::format("{}Parameter{}", kContainers, kind));
  };
  const bool of_parameters = holds("List") || holds("Dict");
  std::vector<const Attribute*> held;
  for (const Attribute& attribute : object.attributes) {
    if (of_parameters ? attribute.role == Entity::Member::Role::Parameter
                      : attribute.is_child || attribute.role == Entity::Member::Role::Child)
      held.push_back(&attribute);
  }
  return held;
}

StagedValue iterate_module(Body& body, const StagedValue& container) {
  const Entity& cls = *body.program.object_type(container.type).cls;
  if (!is_container(cls)) reject(fmt::format("{} can't be looped over", describe(container)));
  return listing(body, container, is_keyed(cls), !is_keyed(cls));
}

StagedValue index_module(Body& body, const StagedValue& container, const StagedValue& key) {
  const ObjectType& object = body.program.object_type(container.type);
  if (!is_container(*object.cls)) reject(fmt::format("{} can't be indexed", describe(container)));
  const StagedValue values = listing(body, container, false, true);
  Series choices = *values.series;
  for (const Attribute* each : contents(object))
    choices.keys.push_back(is_keyed(*object.cls) ? Value(each->name()) : Value(choices.keys.size()));
  const Type& type = is_keyed(*object.cls) ? kString : kInt;
  if (key.is(type.kind) && !key.constant && body.unrollable_loops == 0 && !choices.keys.empty() &&
      contents(object)[0]->is_child) {
    return {.form = Form::Choice, .items = {key}, .series = of_series(choices).series};
  }
  if (!is_keyed(*object.cls)) return get_item(body, values, {{Index::Kind::Item, {key}}});
  const Value name = require_constant(key, type, "the key");
  const auto found = std::ranges::find_if(choices.keys, [&](const Value& each) { return equal(each, name); });
  if (found == choices.keys.end()) reject(fmt::format("{} has no key {}", describe(container), repr(name)));
  return choices.item(constant(found - choices.keys.begin()));
}

bool is_module_method(const ObjectType& object, std::string_view name) {
  if (name == "keys" || name == "values" || name == "items") return is_keyed(*object.cls);
  constexpr std::string_view kListings[] = {"children",       "modules",       "named_buffers",
                                            "named_children", "named_modules", "named_parameters"};
  return object.is_module() && std::ranges::count(kListings, name) > 0;
}

StagedValue call_module_method(Body& body, const StagedValue& module, const std::string& name) {
  if (name == "named_buffers") return own_tensors(body, module, Entity::Member::Role::Buffer);
  if (name == "named_parameters") return own_tensors(body, module, Entity::Member::Role::Parameter);
  if (name.ends_with("children")) {
    std::vector<const Attribute*> children = contents(body.program.object_type(module.type));
    std::erase_if(children, [](const Attribute* child) { return !child->is_child; });
    return listing(body, module, children, name == "named_children", true);
  }
  if (!name.ends_with("modules")) return listing(body, module, name != "values", name != "keys");
  StagedValues all;
  add_modules(body, module, "", name == "named_modules", all);
  return of_items(all);
}

StagedValue call_module(Body& body, const StagedValue& module, const Call& call) {
  const ObjectType& object = body.program.object_type(module.type);
  if (object.loaded != nullptr && !(object.loaded->pre_hooks.empty() && object.loaded->hooks.empty()))
    unsupported("calling a module that TorchScript has compiled with hooks", "Script its Python original");
  std::string method = object.is_module() ? "forward" : "__call__";
  // A quantized recurrent layer is compiled with a method for each kind of input, and no `forward`.
  if (object.loaded_method(method) == nullptr && object.loaded_method("forward_tensor") != nullptr &&
      !call.values.empty())
    method = call.values[0].is(Kind::Tuple) ? "forward_packed" : "forward_tensor";
  const StagedValue forward = get_attribute(body, module, method);
  if (object.pre_hooks.empty() && object.hooks.empty()) return invoke(body, forward, call);
  const auto named = call.values.begin() + call.positional_count();
  StagedValue inputs = tuple_of({call.values.begin(), named});
  for (const Entity* hook : object.pre_hooks) {
    const StagedValue changed = invoke(body, of_entity(*hook), {{module, inputs}});
    if (!changed.is(Kind::None)) inputs = changed.is(Kind::Tuple) ? changed : tuple_of({changed});
  }
  Call hooked{*known_items(body, inputs), call.keywords};
  hooked.values.insert(hooked.values.end(), named, call.values.end());
  StagedValue result = invoke(body, forward, hooked);
  for (const Entity* hook : object.hooks) {
    const StagedValue changed = invoke(body, of_entity(*hook), {{module, inputs, result}});
    if (!changed.is(Kind::None)) result = changed;
  }
  return result;
}

StagedValue call_choice(Body& body, const StagedValue& choice, const Call& call, size_t first) {
  const Series& choices = *choice.series;
  const StagedValue& key = choice.items[0];
  StagedValue matches = compare(body, "==", key, constant(choices.keys[first]));
  if (key.is(Kind::Int))
    matches = binary(body, "|", matches,
                     compare(body, "==", key, constant(static_cast<int64_t>(first - choices.keys.size()))));
  const auto take = [&] {
    const StagedValue module = choices.item(constant(first));
    return invoke(body, choice.text.empty() ? module : get_attribute(body, module, choice.text), call);
  };
  if (first + 1 < choices.keys.size())
    return body.choose({matches}, take, [&] { return call_choice(body, choice, call, first + 1); });
  body.branch(
      {matches}, [] {},
      [&] { emit_raise(body, key.is(Kind::Int) ? "IndexError" : "KeyError", call_builtin(body, "str", {{key}})); });
  return take();
}

}  // namespace rush::scripting::staged
