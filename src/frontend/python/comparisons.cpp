// Comparisons, identity and membership.

#include <algorithm>

#include "frontend/python/rules.h"

namespace rush::scripting::staged {
namespace {

/// Whether any of the items passes. It stops at the first.
StagedValue any_passes(Body& body, std::span<const StagedValue> items, FunctionRef<StagedValue(size_t)> passes,
                       size_t first = 0) {
  if (first == items.size()) return constant(false);
  return body.choose(
      {truth(body, passes(first))}, [] { return constant(true); },
      [&] { return any_passes(body, items, passes, first + 1); });
}

StagedValue is_member(Body& body, const StagedValue& item, const StagedValue& container) {
  if (std::optional<StagedValue> own = call_special(body, container, "__contains__", {item})) return *own;
  if (const std::optional<StagedValues> items = known_items(body, container)) {
    return any_passes(body, *items, [&](size_t i) { return compare(body, "==", item, (*items)[i]); });
  }
  if (container.is(Kind::String))
    return body.apply("aten::ge", {body.apply("aten::find", {container, item}, kInt), constant(0)}, kBool);
  const StagedValue whole = container.is(Kind::Dict) ? container : to_list(body, container);
  const StagedValue wanted = coerce(body, item, whole.type.arguments[0], "what is looked for");
  // PyTorch can count these in a list, but has no `in` for them.
  if (whole.is(Kind::List) && (wanted.is(Kind::Tensor) || wanted.is(Kind::Bool)))
    return body.apply("aten::gt", {body.apply("aten::count", {whole, wanted}, kInt), constant(0)}, kBool);
  return body.apply("aten::__contains__", {whole, wanted}, kBool);
}

StagedValue is_same(Body& body, const StagedValue& a, const StagedValue& b) {
  if (a.is(Kind::None) || b.is(Kind::None)) return is_none(body, a.is(Kind::None) ? b : a);
  if (!a.is_value() || !b.is_value()) return constant(a.form == b.form && a.entity == b.entity);
  if (!unify(a.type, b.type)) return constant(false);
  const auto is_plain = [](const StagedValue& x) { return x.is(Kind::Bool) || x.is(Kind::Int) || x.is(Kind::Enum); };
  return is_plain(a) || is_plain(b) ? compare(body, "==", a, b) : body.apply("aten::__is__", {a, b}, kBool);
}

/// Nothing unless the pair needs more than the operator.
std::optional<StagedValue> equality(Body& body, const StagedValue& a, const StagedValue& b) {
  if (a.is(Kind::None) || b.is(Kind::None) || a.form == Form::Entity || b.form == Form::Entity)
    return is_same(body, a, b);
  if (a.is(Kind::Optional)) {
    return body.choose(
        {is_none(body, a)}, [&] { return is_none(body, b); },
        [&] { return compare(body, "==", narrow(body, a, without_none(a.type)), b); });
  }
  if (b.is(Kind::Optional)) return compare(body, "==", b, a);
  if (a.is(Kind::Enum) && b.is(Kind::Enum)) {
    return same_type(a.type, b.type)
               ? compare(body, "==", get_attribute(body, a, "value"), get_attribute(body, b, "value"))
               : constant(false);
  }
  if (a.is(Kind::Tuple) && b.is(Kind::Tuple)) {
    const StagedValues left = *known_items(body, a);
    const StagedValues right = *known_items(body, b);
    if (left.size() != right.size()) return constant(false);
    return negation(body, any_passes(body, left, [&](size_t i) { return compare(body, "!=", left[i], right[i]); }));
  }
  if (a.is(Kind::List) && (b.is(Kind::List) || b.is(Kind::Tuple)))
    return body.apply("aten::eq", {a, coerce(body, b, a.type, "the right side")}, kBool);
  if (b.is(Kind::List) && a.is(Kind::Tuple)) return compare(body, "==", b, a);
  if (a.is(Kind::Device) && b.is(Kind::String)) return constant(false);
  if (a.is(Kind::String) != b.is(Kind::String) && !is_union(a.type) && !is_union(b.type) && !a.is(Kind::Any) &&
      !b.is(Kind::Any))
    return constant(false);
  return call_special(body, a, "__eq__", {b});
}

/// Evaluates the links of a chain from the left, and leaves the last operand in `right`.
StagedValue follow_chain(Body& body, const Expr& link, StagedValue& right) {
  if (link[0].kind != Expr::Kind::ChainLink) {
    const StagedValue left = evaluate(body, link[0]);
    return compare(body, link.text, left, right = evaluate(body, link[1]));
  }
  StagedValue middle;
  const StagedValue so_far = truth(body, follow_chain(body, link[0], middle));
  if (link.kind == Expr::Kind::ChainLink) right = evaluate(body, link[1]);
  return body.choose(
      {so_far},
      [&] {
        return compare(body, link.text, middle, link.kind == Expr::Kind::ChainLink ? right : evaluate(body, link[1]));
      },
      [] { return constant(false); });
}

}  // namespace

StagedValue compare(Body& body, std::string_view symbol, const StagedValue& a, const StagedValue& b) {
  if (symbol == "in") return is_member(body, a, b);
  if (symbol == "is") return is_same(body, a, b);
  if (symbol == "not in" || symbol == "is not")
    return negation(body, compare(body, symbol == "not in" ? "in" : "is", a, b));
  if (std::optional<StagedValue> own =
          b.is(Kind::None) ? std::nullopt : call_special(body, a, special_method(symbol), {b}))
    return *own;
  if (symbol == "==" || symbol == "!=") {
    if (const std::optional<StagedValue> same = equality(body, a, b))
      return symbol == "==" ? *same : unary(body, same->is(Kind::Tensor) ? "~" : "not", *same);
  }
  if (a.is_number() && b.is(Kind::Tensor)) {
    std::string mirrored(symbol);
    if (symbol[0] == '<' || symbol[0] == '>') mirrored[0] = symbol[0] == '<' ? '>' : '<';
    return compare(body, mirrored, b, a);
  }
  const bool mixes_bool = a.is(Kind::Bool) != b.is(Kind::Bool) && b.is_number();
  const auto side = [&](const StagedValue& x) {
    return mixes_bool && x.is(Kind::Bool) ? body.apply("aten::Int", {x}, kInt) : x;
  };
  return call_operator(body, std::string(number_operator(symbol)), {{side(a), side(b)}});
}

StagedValue evaluate_comparison(Body& body, const Expr& expr) {
  StagedValue last;
  return follow_chain(body, expr, last);
}

}  // namespace rush::scripting::staged
