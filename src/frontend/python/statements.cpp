// Functions, blocks, and the statements that direct the flow.

#include <algorithm>
#include <ranges>

#include "frontend/python/rules.h"

namespace rush::scripting::staged {
namespace {

void compile_return(Body& body, const StagedValue& value) {
  const Declared& declared = body.request.result;
  const StagedValue result =
      declared.binds() ? coerce(body, value, *declared.type, "the result") : as_value(body, value);
  body.bind(Scope::kResult, result);
  body.set_flags(constant(true), constant(true), constant(true));
}

void compile_raise(Body& body, const Stmt& stmt) {
  if (!stmt.value) unsupported("'raise' with no exception");
  const bool is_called = stmt.value->kind == Expr::Kind::Call;
  const bool has_message = is_called && stmt.value->operands.size() > 1;
  emit_raise(body, (is_called ? (*stmt.value)[0] : *stmt.value).text,
             has_message ? message_of(body, (*stmt.value)[1]) : constant(""));
}

void emit_with(Body& body, const std::string& head, Body::Steps steps) {
  Arm inside = body.arm({}, steps);
  body.emit(fmt::format("with {}:", head), std::move(inside.code));
  body.scope = std::move(inside.scope);
}

void compile_with(Body& body, const Stmt& stmt) {
  const StagedValue manager = evaluate(body, *stmt.value);
  const auto compile_inside = [&] { compile_block(body, stmt.body); };
  const bool is_marker = manager.form == Form::Entity && manager.entity->name == "marker";
  if (is_marker || (manager.is(Kind::Class) && spell(manager.type) == body.program.grad_mode_class())) {
    for (const Expr& target : stmt.targets) assign(body, target, constant({}));
    return is_marker ? compile_inside() : emit_with(body, manager.code, compile_inside);
  }
  if (!manager.is(Kind::Class)) unsupported(fmt::format("'with' on {}", describe(manager)));
  const StagedValue entered = compile_implied_call(body, manager, "__enter__");
  const bool is_named = !stmt.targets.empty() && !entered.constant;
  emit_with(body, is_named ? fmt::format("{} as {}", manager.code, entered.code) : manager.code, [&] {
    for (const Expr& target : stmt.targets) assign(body, target, entered);
    compile_inside();
  });
  compile_implied_call(body, manager, "__exit__", StagedValues(3, runtime(kAny, "None")));
}

void compile_statement(Body& body, const Stmt& stmt) {
  switch (stmt.kind) {
    case Stmt::Kind::Expression:
      if (stmt.value->kind != Expr::Kind::Literal && stmt.value->kind != Expr::Kind::Ellipsis)
        evaluate(body, *stmt.value);
      return;
    case Stmt::Kind::Assign:
      return compile_assignment(body, stmt);
    case Stmt::Kind::Augment:
      return compile_augmented(body, stmt);
    case Stmt::Kind::Delete:
      for (const Expr& target : stmt.targets) compile_delete(body, target);
      return;
    case Stmt::Kind::Return:
      return compile_return(body, stmt.value ? evaluate(body, *stmt.value) : constant({}));
    case Stmt::Kind::Raise:
      return compile_raise(body, stmt);
    case Stmt::Kind::Assert:
      return compile_assertion(body, *stmt.value, stmt.extras.empty() ? nullptr : stmt.extras.data());
    case Stmt::Kind::Pass:
      return;
    case Stmt::Kind::Break:
    case Stmt::Kind::Continue:
      return leave_trip(body, stmt.kind == Stmt::Kind::Break);
    case Stmt::Kind::If:
      return body.branch(
          test(body, *stmt.value), [&] { compile_block(body, stmt.body); },
          [&] { compile_block(body, stmt.otherwise); });
    case Stmt::Kind::While:
    case Stmt::Kind::For:
      return compile_loop(body, stmt);
    case Stmt::Kind::With:
      return compile_with(body, stmt);
    case Stmt::Kind::Import:
      unsupported("'import' inside a function", "Import it at the top of the file");
    case Stmt::Kind::Def:
    case Stmt::Kind::Class:
      unsupported("a nested definition", "Move it out of the function");
    case Stmt::Kind::Unsupported:
      unsupported(stmt.name);
  }
}

void bind_parameters(Body& body) {
  const Request& request = body.request;
  for (size_t i = 0; i < request.parameters.size(); ++i) {
    const ParameterDecl& declared = request.source->stmt.parameters[i];
    const StagedValue& given = request.parameters[i];
    const bool is_self = i == 0 && request.takes_self;
    StagedValue parameter =
        given.is_value() ? runtime(given.type, is_self ? "self" : parameter_name(declared.name)) : given;
    if (is_self) parameter.text = request.path;
    parameter.is_dtype = declared.annotation && declared.annotation->text == "dtype";
    body.bind(declared.name, std::move(parameter));
    const Declared annotation = declared_parameter(body.program, body.function(), declared);
    if (annotation.binds()) body.declared.emplace(declared.name, *annotation.type);
  }
  if (request.result.binds()) body.declared.emplace(Scope::kResult, *request.result.type);
}

StagedValue compile_to_result(Body& body) {
  const Request& request = body.request;
  const Stmt& def = request.source->stmt;
  body.place = {def.span, def.line};
  bind_parameters(body);
  const auto compile_all = [&] {
    if (!request.refusal.empty()) return emit_raise(body, "RuntimeError", constant(request.refusal));
    compile_block(body, def.body);
    body.unless_skipped([&] { compile_return(body, constant({})); });
  };
  if (request.without_grad) {
    emit_with(body, call_builtin(body, "no_grad", {}).code, compile_all);
  } else {
    compile_all();
  }
  if (body.scope.raised) return uninitialized(request.result.type.value_or(kNone));
  const StagedValue result = *body.scope.find(Scope::kResult);
  return as_value(body, result);
}

}  // namespace

StagedValue compile_function(Body& body) {
  const Host::Source& source = body.request.source->source;
  try {
    StagedValue result = compile_to_result(body);
    body.emit("return " + result.code);
    return result;
  } catch (Fault& fault) {
    const std::string module = body.request.path.empty() ? "" : fmt::format(", of module {}", body.request.path);
    if (fault.located) {
      fault.add_note(fmt::format("called from {} ({}:{}){}", source.label, source.file, body.place.line, module));
    } else {
      fault.locate(source.file, source.text, body.place.span);
      fault.add_note(fmt::format("in {}{}", source.label, module));
    }
    std::ranges::copy(std::views::reverse(body.suspects), std::back_inserter(fault.suspects));
    throw;
  }
}

void compile_block(Body& body, std::span<const Stmt> block) {
  for (size_t i = 0; i < block.size() && !body.scope.raised; ++i) {
    if (!body.scope.flag(Scope::kSkips).is_known(false))
      return body.unless_skipped([&] { compile_block(body, block.subspan(i)); });
    const size_t suspects = body.suspects.size();
    body.place = {block[i].span, block[i].line};
    compile_statement(body, block[i]);
    // What a simple statement has read doesn't decide whether the next is reached.
    if (block[i].body.empty()) body.suspects.resize(suspects);
  }
}

void emit_raise(Body& body, std::string_view exception, const StagedValue& message) {
  body.emit(fmt::format("ops.prim.RaiseException({}, \"builtins.{}\")", message.code, identifier(exception)));
  body.scope.raised = true;
}

void compile_assertion(Body& body, const Expr& condition, const Expr* message) {
  body.branch(
      test(body, condition), [] {},
      [&] { emit_raise(body, "AssertionError", message != nullptr ? message_of(body, *message) : constant("")); });
}

}  // namespace rush::scripting::staged
