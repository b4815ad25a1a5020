// Calls of functions and methods, each compiled for the types of its arguments.

#include <algorithm>

#include "core/placement.h"
#include "frontend/python/rules.h"

namespace rush::scripting::staged {
namespace {

/// The implementation of an overloaded function, like much of PyTorch's own code, takes more than it says.
bool has_loose_annotations(const Entity& function) {
  return !function.items.empty() || function.name.starts_with("__torch__.torch.");
}

/// A union or Any leaves the argument its own type, which is the point of staging.
StagedValue as_parameter(Body& body, const StagedValue& given, const Declared& declared, std::string_view name) {
  if (given.form == Form::Entity) return given;
  if (!declared.binds()) return as_value(body, annotated(body, given, {.type = declared.type, .infer = true}, name));
  if (declared.list_size > 0 && given.is_number())
    return make_list(body, StagedValues(declared.list_size, given), without_none(*declared.type).arguments[0]);
  return coerce(body, given, *declared.type, fmt::format("the argument '{}'", name), Leniency::Operator);
}

StagedValue call_ignored(Body& body, const Entity& function, const Call& call, bool is_method) {
  if (!call.keywords.empty()) unsupported("passing arguments by name to a function that is ignored");
  std::vector<std::pair<const Entity*, bool>>& ignored = body.program.output.ignored;
  StagedValues arguments = {constant(ignored.size())};
  ignored.emplace_back(&unwrapped(function), is_method);
  for (const StagedValue& value : call.values) arguments.push_back(as_value(body, value));
  return body.apply("python::call", arguments,
                    request_for(body.program, function, nullptr).result.type.value_or(kTensor));
}

/// Makes one tuple of what `*args` takes.
Call with_rest_packed(const std::vector<ParameterDecl>& parameters, Call call) {
  const size_t rest = std::ranges::find(parameters, 1, &ParameterDecl::stars) - parameters.begin();
  if (rest == parameters.size() || rest > call.positional_count()) return call;
  const auto first = call.values.begin() + rest;
  const auto last = call.values.begin() + call.positional_count();
  const StagedValue tuple = tuple_of({first, last});
  call.values.insert(call.values.erase(first, last), tuple);
  return call;
}

bool is_exported(const Entity& cls, const std::string& method) {
  return std::ranges::count(cls.members, method, &Entity::Member::name) > 0;
}

}  // namespace

std::vector<const StagedValue*> place_arguments(std::string_view callee, const std::vector<std::string_view>& names,
                                                size_t positional, const Call& call) {
  if (!call.spread.empty())
    unsupported(fmt::format("spreading a list over the parameters of {}", callee), "Use a tuple");
  Signature signature;
  for (const std::string_view name : names) {
    // The caller knows which have defaults.
    signature.parameters.push_back({std::string(name), kAny, Value(), signature.parameters.size() >= positional});
  }
  const CallShape shape{call.positional_count(), call.keywords};
  std::vector<const StagedValue*> placed;
  const bool fits = place(signature, shape, [&](const Parameter&, size_t argument) {
    placed.push_back(argument == kLeftOut ? nullptr : &call.values[argument]);
    return true;
  });
  if (!fits) reject(fmt::format("{}: {}", callee, explain_misfit(signature, shape)));
  return placed;
}

const Entity* default_of(Program& program, const Entity& function, const ParameterDecl& parameter) {
  if (!parameter.default_value) return nullptr;
  const Entity* evaluated = program.sources.host().default_value(function, parameter.name);
  return evaluated != nullptr ? evaluated : program.sources.evaluate(*parameter.default_value, function);
}

Declared declared_parameter(Program& program, const Entity& function, const ParameterDecl& parameter) {
  if (parameter.stars > 0 || !parameter.annotation) return {};
  Declared declared = program.declared(&*parameter.annotation, function, parameter.name);
  const std::optional<Expr>& otherwise = parameter.default_value;
  if (declared.type && otherwise && otherwise->kind == Expr::Kind::Literal && otherwise->value.is_none())
    declared.type = optional_of(*declared.type);
  return declared;
}

Request request_for(Program& program, const Entity& function, ObjectType* owner) {
  const Entity& plain = unwrapped(function);
  Request request{.source = &program.sources.function(plain), .owner = owner, .takes_self = owner != nullptr};
  const Stmt& def = request.source->stmt;
  if (def.annotation) request.result = program.declared(&*def.annotation, plain, "return");
  for (const Entity* wrapper = &function; wrapper != &plain; wrapper = wrapper->items[0]) {
    if (wrapper->kind == Entity::Kind::WithoutGrad) request.without_grad = true;
    if (wrapper->kind == Entity::Kind::StaticMethod) request.takes_self = false;
    if (wrapper->kind != Entity::Kind::Unused) continue;
    request.refusal = fmt::format("{} is marked as unused, so it can't be run", request.source->source.label);
    if (!def.annotation) request.result.type = kTensor;
  }
  return request;
}

StagedValue call_function(Body& body, const Entity& function, const Call& given, const std::string& method) {
  if (function.kind == Entity::Kind::Ignored) return call_ignored(body, function, given, !method.empty());
  Program& program = body.program;
  Request request =
      request_for(program, function, method.empty() ? nullptr : &program.object_type(given.values[0].type));
  const std::vector<ParameterDecl>& parameters = request.source->stmt.parameters;
  const std::string& label = request.source->source.label;
  const Call call = with_rest_packed(parameters, given);
  std::vector<std::string_view> names(parameters.size());
  std::ranges::transform(parameters, names.begin(), &ParameterDecl::name);
  const std::vector<const StagedValue*> placed =
      place_arguments(label, names, std::ranges::count(parameters, false, &ParameterDecl::keyword_only), call);

  Call passed;
  size_t needed = 0;  // Trailing arguments that are defaults needn't be passed.
  for (size_t i = 0; i < parameters.size(); ++i) {
    const ParameterDecl& parameter = parameters[i];
    if (parameter.stars == 2) unsupported(fmt::format("'**{}', in {},", parameter.name, label));
    const Entity* otherwise = default_of(program, *request.source->entity, parameter);
    if (placed[i] == nullptr && otherwise == nullptr)
      reject(fmt::format("{} needs the argument '{}'", label, parameter.name));
    const StagedValue argument = placed[i] != nullptr ? *placed[i] : load(body, *otherwise);
    Declared declared = declared_parameter(program, *request.source->entity, parameter);
    if (declared.binds() && declared.list_size == 0 && has_loose_annotations(*request.source->entity) &&
        !conversion_cost(argument, *declared.type))
      declared = {};
    const StagedValue value = as_parameter(body, argument, declared, parameter.name);
    request.parameters.push_back(value);
    const bool has_default = otherwise != nullptr && otherwise->kind == Entity::Kind::Data &&
                             otherwise->value.kind() <= Value::Kind::Device && value.is_value();
    request.defaults.push_back(has_default ? program.fit(otherwise->value, value.type) : std::nullopt);
    if (!value.is_value() || (i == 0 && request.takes_self)) continue;
    passed.values.push_back(value);
    if (parameter.keyword_only) passed.keywords.push_back(parameter_name(parameter.name));
    if (placed[i] != nullptr || !request.defaults[i] || parameter.keyword_only) needed = passed.values.size();
  }
  passed.values.resize(needed);

  request.path = request.owner != nullptr ? given.values[0].text : body.request.path;
  if (request.owner != nullptr) {
    // The name of an exported method is kept for its declared types, and that of an overridden one for the override.
    const Entity* own = method_of(program, *request.owner, method);
    if (!is_exported(*request.owner->cls, method) && (own == nullptr || own == &function)) request.name = method;
  }
  const Specialisation& compiled = program.specialise(request);
  for (const std::string& attribute : compiled.assigns) body.note_assigned(attribute);
  const std::string callee =
      request.owner != nullptr ? fmt::format("{}.{}", given.values[0].code, compiled.name) : compiled.name;
  StagedValue result = body.let(compiled.result, fmt::format("{}({})", callee, spell(passed.values, passed.keywords)));
  result.result_names = compiled.result_names;
  return compiled.constant ? load(body, *compiled.constant, compiled.result) : result;
}

}  // namespace rush::scripting::staged
