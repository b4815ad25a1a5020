// Strings that are built at run time.

#include <algorithm>

#include "frontend/python/rules.h"

namespace rush::scripting::staged {
namespace {

StagedValue field_of(Body& body, const Expr& field) {
  if (!field.text.empty() && field.text != "!s" && !body.in_message)
    unsupported(fmt::format("the format '{}'", field.text));
  return evaluate_value(body, field[0]);
}

}  // namespace

StagedValue formatted(Body& body, const Expr& expr) {
  std::string pattern;
  StagedValues arguments(1);
  for (const Expr& part : expr.operands) {
    // A pattern has no way to escape a brace.
    const bool is_plain = part.kind == Expr::Kind::Literal && part.value.string().find('{') == std::string::npos;
    pattern += is_plain ? part.value.string() : "{}";
    if (!is_plain) arguments.push_back(part.kind == Expr::Kind::Literal ? constant(part.value) : field_of(body, part));
  }
  arguments[0] = constant(pattern);
  return body.apply("aten::format", arguments, kString);
}

StagedValue message_of(Body& body, const Expr& expr) {
  const Override lenient(body.in_message, true);
  Arm attempt{.scope = body.scope};
  StagedValue message;
  try {
    body.within(attempt, [&] { message = call_builtin(body, "str", {{evaluate_value(body, expr)}}); });
  } catch (const Fault&) {
    return constant(expr.span);
  }
  std::ranges::move(attempt.code, std::back_inserter(body.code));
  return message;
}

}  // namespace rush::scripting::staged
