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

void compile_entry(Program& program, ObjectType& object, const std::string& method, const Examples& examples) {
  const Entity* function = program.sources.inherited(*object.cls, method).entity;
  if (function == nullptr || function->kind == Entity::Kind::Ignored) return;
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
  try {
    program.specialise(request);
  } catch (const Fault& fault) {
    if (!is_open || example != examples.end() || !fault.suspects.empty()) throw;
    request.refusal =
        fmt::format("{} is typed from its first call, and was saved before that", request.source->source.label);
    program.specialise(request);
  }
}

}  // namespace

void compile_declared(Program& program, ObjectType& object, const std::string& method) {
  if (object.method_names.contains(method) || !std::exchange(object.needs_constructor, false)) return;
  compile_entry(program, object, method, {});
  object.is_open = false;
}

void compile_entry_points(Program& program, ObjectType& root, const Examples& examples) {
  if (!root.hooks.empty() || !root.pre_hooks.empty())
    unsupported("a hook on the outermost module", "Register it on the result");
  if (std::ranges::count(root.cls->members, "forward", &Entity::Member::name) == 0)
    compile_entry(program, root, "forward", examples);
  // Compiling may add types, but not those of modules.
  for (size_t i = 0, count = program.object_types().size(); i < count; ++i) {
    ObjectType& object = program.object_types()[i];
    for (const Entity::Member& exported : object.cls->members) compile_entry(program, object, exported.name, examples);
  }
}

}  // namespace rush::scripting::staged
