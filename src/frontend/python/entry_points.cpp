// The methods that are called from outside, whose types must be known without a caller.

#include <algorithm>

#include "frontend/python/rules.h"

namespace rush::scripting::staged {
namespace {

/// `given` is the argument of an example, or null.
Type entry_type(Program& program, const Declared& declared, const ParameterDecl& parameter, const Entity* otherwise,
                const Value* given) {
  if (const std::optional<Type> type = given != nullptr && declared.infer ? program.type_of(*given) : std::nullopt)
    return *type;
  require_expressible(declared, fmt::format("'{}'", parameter.name));
  if (parameter.stars > 0) unsupported(fmt::format("'*{}', in a method that is called from outside,", parameter.name));
  if (declared.type) return *declared.type;
  if (otherwise == nullptr || otherwise->kind != Entity::Kind::Data) return kTensor;
  return otherwise->value.is_none() ? optional_of(kTensor) : program.type_of(otherwise->value).value_or(kTensor);
}

/// Returns whether any parameter is typed from the call.
bool add_parameters(Program& program, Request& request, const Dict* example) {
  // An implementation with overloads declares no types of its own.
  const Entity& function = *request.source->entity;
  const std::vector<ParameterDecl>& parameters = request.source->stmt.parameters;
  const Parsed* overload = function.items.empty() ? nullptr : program.sources.find(*function.items[0]);
  const Parsed& typed =
      overload != nullptr && overload->stmt.parameters.size() == parameters.size() ? *overload : *request.source;
  bool is_open = false;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Declared declared = declared_parameter(program, *typed.entity, typed.stmt.parameters[i]);
    const Entity* otherwise = default_of(program, function, parameters[i]);
    const bool is_self = i == 0 && request.takes_self;
    const Type type =
        is_self ? request.owner->type
                : entry_type(program, declared, parameters[i], otherwise,
                             example != nullptr ? example->find(parameter_name(parameters[i].name)) : nullptr);
    is_open = is_open || (declared.infer && !is_self);
    request.parameters.push_back({.type = type});
    request.defaults.push_back(otherwise != nullptr && otherwise->kind == Entity::Kind::Data
                                   ? program.fit(otherwise->value, type)
                                   : std::nullopt);
  }
  return is_open;
}

/// What a hook on a method is given.
struct HookArguments {
  Type inputs = {Kind::Tuple};
  Type result;
};

/// Nothing if there is no such method to compile.
std::optional<HookArguments> compile_entry(Program& program, ObjectType& object, const std::string& method,
                                           const Examples& examples) {
  const Entity* function = method_of(program, object, method);
  if (function == nullptr || function->kind == Entity::Kind::Ignored) return std::nullopt;
  if (unwrapped(*function).kind != Entity::Kind::Function)
    unsupported(fmt::format("a '{}' that is {}", method, describe(of_entity(*function))));
  Request request = request_for(program, *function, &object);
  request.name = method;
  request.path = object.path;
  const auto example = examples.find({object.cls, method});
  bool is_open = false;
  try {
    is_open = add_parameters(program, request, example == examples.end() ? nullptr : &example->second);
  } catch (Fault& fault) {
    if (!fault.located)
      fault.locate(request.source->source.file, request.source->source.text, request.source->stmt.span);
    throw;
  }
  if (is_open) program.output.open_methods.emplace(object.cls, method);
  HookArguments types;
  for (const StagedValue& parameter : std::span(request.parameters).subspan(request.takes_self ? 1 : 0))
    types.inputs.arguments.push_back(parameter.type);
  try {
    types.result = program.specialise(request).result;
  } catch (const Fault& fault) {
    if (!is_open || example != examples.end() || !fault.suspects.empty()) throw;
    request.refusal =
        fmt::format("{} is typed from its first call, and was saved before that", request.source->source.label);
    types.result = program.specialise(request).result;
  }
  return types;
}

/// A parent's code calls the hooks of its children. Those of the outermost module become methods that its class lists.
void compile_hooks(Program& program, ObjectType& root, HookArguments types) {
  for (const bool runs_after : {false, true}) {
    std::vector<std::string> names;
    for (const Entity* hook : runs_after ? root.hooks : root.pre_hooks) {
      if (unwrapped(*hook).kind != Entity::Kind::Function)
        unsupported(fmt::format("a hook that is {}", describe(of_entity(*hook))));
      Request request = request_for(program, *hook, &root);
      request.parameters = {{.type = root.type}, {.type = types.inputs}};
      if (runs_after) request.parameters.push_back({.type = types.result});
      request.defaults.resize(request.parameters.size());
      if (request.source->stmt.parameters.size() != request.parameters.size())
        reject(
            fmt::format("the hook {} must take {} arguments", request.source->source.label, request.parameters.size()));
      const Specialisation& compiled = program.specialise(request);
      if (runs_after && compiled.result.kind != Kind::None) types.result = compiled.result;
      names.push_back(spell_scalar(compiled.name));
    }
    if (!names.empty())
      root.hook_lists += fmt::format("  __forward_{}hooks__ = [{}]\n", runs_after ? "" : "pre_", join(names));
  }
}

}  // namespace

const Entity* method_of(Program& program, const ObjectType& object, std::string_view name) {
  const Attribute* own = object.find(name);
  if (own == nullptr) return program.sources.inherited(*object.cls, name).entity;
  if (own->role != Entity::Member::Role::Method)
    unsupported(fmt::format("an attribute in place of the method '{}'", name));
  return own->entity;
}

void compile_declared(Program& program, ObjectType& object, const std::string& method) {
  if (object.method_names.contains(method) || !std::exchange(object.needs_constructor, false)) return;
  compile_entry(program, object, method, {});
  object.is_open = false;
}

void compile_entry_points(Program& program, ObjectType& root, const Examples& examples) {
  if (std::ranges::count(root.cls->members, "forward", &Entity::Member::name) == 0)
    compile_entry(program, root, "forward", examples);
  // Compiling may add types, but not those of modules.
  for (size_t i = 0, count = program.object_types().size(); i < count; ++i) {
    ObjectType& object = program.object_types()[i];
    for (const Entity::Member& exported : object.cls->members) compile_entry(program, object, exported.name, examples);
  }
  if (root.hooks.empty() && root.pre_hooks.empty()) return;
  if (const std::optional<HookArguments> types = compile_entry(program, root, "forward", examples))
    compile_hooks(program, root, *types);
}

}  // namespace rush::scripting::staged
