// Conditions, and what they show about types.

#include <algorithm>

#include "frontend/python/rules.h"

namespace rush::scripting::staged {
namespace {

Condition inverse(Body& body, const Condition& condition) {
  return {negation(body, condition.flag), condition.if_false, condition.if_true};
}

/// Facts about the variable or the attribute that `expr` is, if it is one.
std::vector<Fact> facts_about(const Expr& expr, const std::vector<Type>& types) {
  std::string name = dotted_name(expr);
  if (name.empty() || types.empty()) return {};
  return {{std::move(name), union_of(types)}};
}

Condition test_none(Body& body, const Expr& expr) {
  const StagedValue operand = evaluate(body, expr);
  if (!is_union(operand.type)) return {is_none(body, operand)};
  return {is_none(body, operand), facts_about(expr, {kNone}), facts_about(expr, {without_none(operand.type)})};
}

/// `wanted` is a class, or an annotation as for `torch.jit.isinstance`.
bool is_a(Body& body, const Type& type, const Entity& wanted) {
  if (wanted.kind == Entity::Kind::Class || wanted.kind == Entity::Kind::ModuleClass) {
    return type.kind == Kind::Class && derives_from(*body.program.object_type(type).cls, wanted.name);
  }
  if (wanted.kind == Entity::Kind::Generic && wanted.name == "Union") {
    return std::ranges::any_of(wanted.items, [&](const Entity* member) { return is_a(body, type, *member); });
  }
  if (wanted.kind == Entity::Kind::Builtin) {
    const std::string& name = wanted.name;
    if (name == "Module") return type.kind == Kind::Class && body.program.object_type(type).is_module();
    if (name == "int" && type.kind == Kind::Bool) return true;
    if (name == "Sequence") return type.kind == Kind::List || type.kind == Kind::Tuple;
    if (name == "dict" || name == "Mapping") return type.kind == Kind::Dict;
    if (name == "list" || name == "tuple") return type.kind == (name == "list" ? Kind::List : Kind::Tuple);
  }
  const Declared declared = body.program.declared(wanted, body.function());
  return declared.type && accepts(*declared.type, type);
}

Condition test_instance(Body& body, const Expr& subject, const Expr& classes) {
  const StagedValue operand = evaluate(body, subject);
  std::vector<const Entity*> wanted;
  for (const Expr& each : classes.items()) {
    wanted.push_back(body.program.sources.evaluate(each, body.function()));
  }
  std::vector<Type> yes;
  std::vector<Type> no;
  if (operand.is(Kind::Any) || operand.is(Kind::Number)) {
    no.push_back(operand.type);
    for (const Entity* each : wanted) {
      // These two tell nothing of the items, so they narrow nothing.
      if (operand.is(Kind::Any) && wanted.size() == 1 && (each->name == "list" || each->name == "tuple") &&
          each->kind == Entity::Kind::Builtin)
        return {body.let(kBool, fmt::format("isinstance({}, {})", operand.code, each->name))};
      const Declared declared = body.program.declared(*each, body.function());
      if (!declared.type)
        unsupported(fmt::format("testing {} for '{}'", describe(operand), classes.span),
                    "Name a full type, such as list[int]");
      if (accepts(operand.type, *declared.type)) yes.push_back(*declared.type);
    }
  } else if (operand.is_value()) {
    for (const Type& type : alternatives(operand.type)) {
      (std::ranges::any_of(wanted, [&](const Entity* each) { return is_a(body, type, *each); }) ? yes : no)
          .push_back(type);
    }
  }
  if (yes.empty() || no.empty()) return {constant(!yes.empty())};
  const std::string types =
      yes.size() == 1 ? spell(yes[0]) : "(" + join(yes, [](const Type& type) { return spell(type); }) + ")";
  return {body.let(kBool, fmt::format("isinstance({}, {})", operand.code, types)), facts_about(subject, yes),
          facts_about(subject, no)};
}

/// `a and b`, or with `is_or` the same for their inverses.
Condition test_both(Body& body, const Expr& expr, bool is_or) {
  const auto side = [&](const Expr& part) {
    Condition condition = test(body, part);
    if (is_or) std::swap(condition.if_true, condition.if_false);
    return condition;
  };
  const Condition first = side(expr[0]);
  if (first.flag.is_known(is_or)) return {first.flag};
  Condition both = first;
  const auto go_on = [&] {
    body.assume(first.if_true);
    const Condition second = side(expr[1]);
    both.if_true.insert(both.if_true.end(), second.if_true.begin(), second.if_true.end());
    both.if_false = first.flag.constant            ? second.if_false
                    : second.flag.is_known(!is_or) ? first.if_false
                                                   : std::vector<Fact>();
    return second.flag;
  };
  const auto stop = [&] { return constant(is_or); };
  both.flag = is_or ? body.choose({first.flag}, stop, go_on) : body.choose({first.flag}, go_on, stop);
  if (is_or) std::swap(both.if_true, both.if_false);
  return both;
}

bool calls_isinstance(Body& body, const Expr& expr) {
  return expr.kind == Expr::Kind::Call && expr[0].text == "isinstance" && expr.operands.size() == 3 &&
         body.scope.find("isinstance") == nullptr;
}

}  // namespace

Condition test(Body& body, const Expr& expr) {
  if (expr.kind == Expr::Kind::Unary && expr.text == "not") return inverse(body, test(body, expr[0]));
  if (expr.kind == Expr::Kind::Binary && (expr.text == "and" || expr.text == "or"))
    return test_both(body, expr, expr.text == "or");
  if (calls_isinstance(body, expr)) return test_instance(body, expr[1], expr[2]);
  if (expr.kind == Expr::Kind::Comparison && (expr.text == "is" || expr.text == "is not") &&
      expr[0].kind != Expr::Kind::ChainLink && expr[1].kind == Expr::Kind::Literal && expr[1].value.is_none()) {
    return expr.text == "is" ? test_none(body, expr[0]) : inverse(body, test_none(body, expr[0]));
  }
  const StagedValue operand = evaluate(body, expr);
  return {truth(body, operand),
          is_union(operand.type) ? facts_about(expr, {without_none(operand.type)}) : std::vector<Fact>()};
}

StagedValue truth(Body& body, const StagedValue& operand) {
  if (operand.is(Kind::Bool)) return operand;
  if (operand.is(Kind::None)) return constant(false);
  if (operand.is(Kind::Tensor)) return body.apply("aten::Bool", {operand}, kBool);
  if (operand.is_number()) return compare(body, "!=", operand, constant(0));
  if (operand.is(Kind::Optional)) {
    return body.choose(
        {is_none(body, operand)}, [] { return constant(false); },
        [&] { return truth(body, narrow(body, operand, without_none(operand.type))); });
  }
  if (operand.form == Form::Entity || operand.form == Form::Method) return constant(true);
  if (std::optional<StagedValue> own = call_special(body, operand, "__bool__")) return *own;
  if (operand.is(Kind::Class) && !is_container(*body.program.object_type(operand.type).cls)) {
    const std::optional<StagedValue> length = call_special(body, operand, "__len__");
    return length ? truth(body, *length) : constant(true);
  }
  return truth(body, call_builtin(body, "len", {{operand}}));
}

StagedValue negation(Body& body, const StagedValue& flag) { return body.apply("aten::__not__", {flag}, kBool); }

StagedValue is_none(Body& body, const StagedValue& operand) {
  if (!operand.is_value() || operand.is(Kind::None) || !accepts(operand.type, kNone))
    return constant(operand.is(Kind::None));
  return body.apply("aten::__is__", {operand, constant({})}, kBool);
}

StagedValue narrow(Body& body, const StagedValue& operand, const Type& type) {
  if (accepts(type, operand.type)) return operand;
  StagedValue result = type.kind == Kind::None
                           ? constant({})
                           : body.let(type, fmt::format("unchecked_cast({}, {})", spell(type), operand.code));
  result.attribute = operand.attribute;
  return result;
}

StagedValue short_circuit(Body& body, const Expr& expr) {
  const auto is_test = [&](const Expr& part) {
    return part.kind == Expr::Kind::Comparison || part.text == "not" || part.text == "and" ||
           calls_isinstance(body, part);
  };
  if (is_test(expr[0]) && (expr.text == "and" || is_test(expr[1]))) return test(body, expr).flag;
  const StagedValue first = evaluate(body, expr[0]);
  const Condition condition{truth(body, first), is_union(first.type) ? facts_about(expr[0], {without_none(first.type)})
                                                                     : std::vector<Fact>()};
  const auto second = [&] { return evaluate(body, expr[1]); };
  if (expr.text == "and") return body.choose(condition, second, [&] { return StagedValue(first); });
  return body.choose(
      condition, [&] { return first.is_value() ? narrow(body, first, without_none(first.type)) : first; }, second);
}

}  // namespace rush::scripting::staged
