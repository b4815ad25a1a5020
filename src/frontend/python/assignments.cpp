// Assignments, annotations on them, and `del`.

#include <algorithm>

#include "frontend/python/rules.h"

namespace rush::scripting::staged {
namespace {

void assign_parts(Body& body, const Expr& target, const StagedValue& value) {
  const std::vector<Expr>& parts = target.operands;
  const auto star = std::ranges::find(parts, Expr::Kind::Starred, &Expr::kind);
  if (star == parts.end()) {
    const StagedValues items = unpack(body, value, parts.size());
    for (size_t i = 0; i < parts.size(); ++i) assign(body, parts[i], items[i]);
    return;
  }
  const int64_t before = star - parts.begin();
  const int64_t after = parts.end() - star - 1;
  const Index rest{Index::Kind::Slice, {constant(before), after == 0 ? constant({}) : constant(-after), constant({})}};
  for (int64_t i = 0; i < std::ssize(parts); ++i) {
    const Index item{Index::Kind::Item, {constant(i < before ? i : i - std::ssize(parts))}};
    assign(body, i == before ? parts[i][0] : parts[i], get_item(body, value, {i == before ? rest : item}));
  }
}

void assign_attribute(Body& body, const Expr& target, const StagedValue& value, const Declared& declared = {}) {
  set_attribute(body, evaluate(body, target[0]), std::string(target.text), value, declared);
  if (const std::string name = dotted_name(target); !name.empty() && value.is_value())
    body.assume({{name, value.type}});
}

}  // namespace

void require_expressible(const Declared& declared, std::string_view subject) {
  if (declared.type || declared.infer || declared.problem.empty()) return;
  unsupported(fmt::format("{}, in the annotation of {},", declared.problem, subject),
              "Wrap it in rushlight.Infer[...], or end the line with '# tscript: ignore'");
}

StagedValue annotated(Body& body, const StagedValue& value, const Declared& declared, std::string_view subject) {
  require_expressible(declared, subject);
  if (declared.binds()) return coerce(body, value, *declared.type, subject);
  // Nothing can be inferred from an empty display.
  const bool needs_hint = declared.type && (value.empty_display != nullptr || value.form == Form::Unlisted);
  return needs_hint && conversion_cost(value, *declared.type) ? convert(body, value, *declared.type) : value;
}

void compile_assignment(Body& body, const Stmt& stmt) {
  const Expr& first = stmt.targets[0];
  const Declared declared = stmt.annotation ? body.program.declared(&*stmt.annotation, body.function()) : Declared();
  if (first.kind == Expr::Kind::Name && declared.binds()) body.declared[std::string(first.text)] = *declared.type;
  if (!stmt.value) return;
  const StagedValue given = evaluate(body, *stmt.value);
  const StagedValue value = annotated(body, given, declared, fmt::format("'{}'", first.span));
  if (stmt.annotation && first.kind == Expr::Kind::Attribute) return assign_attribute(body, first, value, declared);
  for (const Expr& target : stmt.targets) assign(body, target, value);
}

void assign(Body& body, const Expr& target, const StagedValue& value) {
  switch (target.kind) {
    case Expr::Kind::Name: {
      const auto declared = body.declared.find(target.text);
      const bool has_hint = declared != body.declared.end() && (value.empty_display != nullptr || !value.is_value());
      const bool fits = has_hint && conversion_cost(value, declared->second);
      return body.bind(target.text, fits ? convert(body, value, declared->second) : value);
    }
    case Expr::Kind::Tuple:
    case Expr::Kind::List:
      return assign_parts(body, target, value);
    case Expr::Kind::Attribute:
      return assign_attribute(body, target, value);
    case Expr::Kind::Subscript: {
      const StagedValue container = evaluate(body, target[0]);
      return set_item(body, container, evaluate_indices(body, container, target[1]), value);
    }
    default:
      reject(fmt::format("'{}' can't be assigned", target.span));
  }
}

void compile_augmented(Body& body, const Stmt& stmt) {
  const Expr& target = stmt.targets[0];
  const std::string_view symbol = stmt.name.substr(0, stmt.name.size() - 1);
  if (target.kind == Expr::Kind::Subscript) {
    const StagedValue container = evaluate(body, target[0]);
    const std::vector<Index> indices = evaluate_indices(body, container, target[1]);
    const StagedValue item = get_item(body, container, indices);
    return set_item(body, container, indices, in_place(body, symbol, item, evaluate(body, *stmt.value)));
  }
  const StagedValue before = evaluate(body, target);
  const StagedValue after = in_place(body, symbol, before, evaluate(body, *stmt.value));
  if (!before.is(Kind::Tensor) && !before.is(Kind::List)) assign(body, target, after);
}

void compile_delete(Body& body, const Expr& target) {
  if (target.kind == Expr::Kind::Name) return body.bind(target.text, missing("has been deleted"));
  if (target.kind != Expr::Kind::Subscript) unsupported("'del' of anything but a variable or an item");
  const StagedValue container = evaluate_value(body, target[0]);
  const StagedValue key = evaluate_value(body, target[1]);
  if (!call_special(body, container, "__delitem__", {key})) call_container_method(body, container, "pop", {{key}});
}

}  // namespace rush::scripting::staged
