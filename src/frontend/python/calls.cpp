// Calls, by the kind of thing that is called.

#include <algorithm>

#include "frontend/python/rules.h"

namespace rush::scripting::staged {
namespace {

StagedValue make_named_tuple(Body& body, const Entity& cls, const Call& call) {
  const Type& type = body.program.record_type(cls);
  std::vector<std::string_view> fields(cls.value.items().size());
  std::ranges::transform(cls.value.items(), fields.begin(),
                         [](const Value& field) { return std::string_view(field.string()); });
  const std::vector<const StagedValue*> placed = place_arguments(unqualified(cls.name), fields, fields.size(), call);
  StagedValues items(fields.size());
  for (size_t i = 0; i < items.size(); ++i) {
    const Entity* otherwise =
        placed[i] == nullptr ? body.program.sources.host().default_value(cls, fields[i]) : nullptr;
    if (placed[i] == nullptr && otherwise == nullptr)
      reject(fmt::format("{} needs the field '{}'", unqualified(cls.name), fields[i]));
    items[i] = coerce(body, placed[i] != nullptr ? *placed[i] : load(body, *otherwise), type.arguments[i],
                      fmt::format("the field '{}'", fields[i]));
  }
  return body.let(type, fmt::format("{}({})", spell(type), spell(items)));
}

StagedValue construct(Body& body, const Entity& cls, const Call& call) {
  ObjectType& object = body.program.constructed_type(cls);
  const StagedValue instance = body.let(object.type, fmt::format("{0}.__new__({0})", spell(object.type)));
  invoke(body, get_attribute(body, instance, "__init__"), call);
  object.is_open = false;
  return instance;
}

StagedValue call_entity(Body& body, const Entity& callee, const Call& call) {
  switch (callee.kind) {
    case Entity::Kind::Operator:
      return call_operator(body, callee.name, call);
    case Entity::Kind::Builtin:
      return call_builtin(body, callee.name, call);
    case Entity::Kind::LoadedFunction:
      return call_loaded_function(body, callee, call);
    case Entity::Kind::NamedTuple:
      return make_named_tuple(body, callee, call);
    case Entity::Kind::Class:
      return construct(body, callee, call);
    case Entity::Kind::ModuleClass:
      unsupported("making a module", "Make it in __init__");
    case Entity::Kind::Dispatch: {
      const auto keyword = std::ranges::find(call.keywords, callee.value[0].string());
      const bool is_named = keyword != call.keywords.end();
      const size_t at =
          is_named ? call.positional_count() + (keyword - call.keywords.begin()) : callee.value[1].to_int();
      const Value flag = is_named || at < call.positional_count()
                             ? require_constant(call.values[at], kBool, callee.value[0].string())
                             : callee.value[2];
      return call_entity(body, *callee.items[flag.to_bool() ? 0 : 1], call);
    }
    default:
      if (unwrapped(callee).kind != Entity::Kind::Function)
        unsupported(fmt::format("calling {}", describe(of_entity(callee))));
      return call_function(body, callee, call);
  }
}

StagedValue call_method(Body& body, const StagedValue& method, const Call& call) {
  const StagedValue& owner = method.items[0];
  if (method.entity != nullptr)
    return call_function(body, *method.entity, call.after(owner), owner.is(Kind::Class) ? method.text : "");
  if (owner.is(Kind::Class)) {
    if (body.program.object_type(owner.type).loaded_method(method.text) != nullptr)
      return call_loaded_method(body, owner, method.text, call);
    if (!call.values.empty()) unsupported(fmt::format("passing arguments to '{}'", method.text));
    return call_module_method(body, owner, method.text);
  }
  if (method.text == "wait") return owner;
  if (owner.is(Kind::Tensor)) return call_tensor_method(body, owner, method.text, call);
  if (!owner.is(Kind::String)) return call_container_method(body, owner, method.text, call);
  if (!body.program.schemas.knows("aten::" + method.text))
    unsupported(fmt::format("the method '{}' of a string", method.text));
  return call_operator(body, "aten::" + method.text, call.after(owner));
}

}  // namespace

StagedValue evaluate_call(Body& body, const Expr& expr) {
  const StagedValue callee = evaluate(body, expr[0]);
  if (callee.form == Form::Entity && callee.entity->kind == Entity::Kind::Builtin) {
    if (std::optional<StagedValue> result = call_special_form(body, callee.entity->name, expr)) return *result;
  }
  return invoke(body, callee, evaluate_items(body, std::span(expr.operands).subspan(1)));
}

StagedValue invoke(Body& body, const StagedValue& callee, const Call& call) {
  if (callee.form == Form::Entity) return call_entity(body, *callee.entity, call);
  if (callee.form == Form::Method) return call_method(body, callee, call);
  if (callee.form == Form::Choice) return call_choice(body, callee, call);
  if (callee.is(Kind::Class)) return call_module(body, callee, call);
  if (callee.form != Form::Series || !callee.series->is_sequential || call.values.size() != 1)
    reject(fmt::format("{} can't be called", describe(callee)), {callee});
  StagedValue value = call.values[0];
  const StagedValues modules = *known_items(body, callee);
  for (const StagedValue& module : modules) value = invoke(body, module, {{value}});
  return value;
}

}  // namespace rush::scripting::staged
