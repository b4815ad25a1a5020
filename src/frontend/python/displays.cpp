// Tuples, lists and dicts that are written out, and comprehensions.

#include <algorithm>

#include "frontend/python/rules.h"

namespace rush::scripting::staged {
namespace {

Type type_of_items(const StagedValues& items, size_t first = 0, size_t step = 1) {
  std::vector<Type> types;
  for (size_t i = first; i < items.size(); i += step) types.push_back(items[i].type);
  const std::optional<Type> common = unify_items(types);
  return common ? *common : union_of(types);
}

StagedValue fresh(Body& body, const Type& type, const std::string& text, StagedValues items) {
  StagedValue result = body.let(type, spell_container(type, text));
  result.items = std::move(items);
  result.has_items = result.is_fresh = true;
  return result;
}

StagedValues values_of(Body& body, StagedValues items) {
  for (StagedValue& item : items) item = as_value(body, item);
  return items;
}

StagedValue comprehension(Body& body, const Expr& expr) {
  const std::span<const Expr> clauses = std::span(expr.operands).subspan(1);
  if (expr[0].kind == Expr::Kind::List) {
    return collect(body, [&](Visit add) { comprehend(body, clauses, [&] { add(evaluate(body, expr[0][0])); }); });
  }
  const StagedValue dict = shared(empty_display(body, expr, Kind::Dict));
  comprehend(body, clauses, [&] {
    const StagedValue key = evaluate_value(body, expr[0][0]);
    set_item(body, dict, {{Index::Kind::Item, {key}}}, evaluate(body, expr[0][1]));
  });
  return runtime(dict.type, dict.code);
}

}  // namespace

Call evaluate_items(Body& body, std::span<const Expr> items) {
  Call call;
  for (const Expr& item : items) {
    if (item.kind == Expr::Kind::Keyword) call.keywords.emplace_back(item.text);
    const bool is_wrapped = item.kind == Expr::Kind::Keyword || item.kind == Expr::Kind::Starred;
    const StagedValue value = evaluate(body, is_wrapped ? item[0] : item);
    if (item.kind != Expr::Kind::Starred) {
      call.values.push_back(value);
    } else if (const std::optional<StagedValues> parts = known_items(body, value)) {
      call.values.insert(call.values.end(), parts->begin(), parts->end());
    } else {
      call.spread.push_back(call.values.size());
      call.values.push_back(to_list(body, value));
    }
  }
  return call;
}

StagedValue display(Body& body, const Expr& expr) {
  if (expr.kind == Expr::Kind::Comprehension) return comprehension(body, expr);
  const Call items = evaluate_items(body, expr.operands);
  if (!items.spread.empty()) return concatenate(body, items.values, items.spread);
  if (expr.kind == Expr::Kind::Tuple) return tuple_of(items.values);
  if (items.values.empty()) return empty_display(body, expr, expr.kind == Expr::Kind::List ? Kind::List : Kind::Dict);
  if (expr.kind == Expr::Kind::Dict) return make_dict(body, items.values);
  // TorchScript has no lists of modules or functions.
  const auto is_static = [](const StagedValue& item) {
    return item.form == Form::Entity || (item.is(Kind::Class) && !item.text.empty());
  };
  return std::ranges::any_of(items.values, is_static) ? of_items(items.values) : make_list(body, items.values);
}

StagedValue make_list(Body& body, const StagedValues& items, const std::optional<Type>& item_type) {
  StagedValues values = item_type ? items : values_of(body, items);
  const Type type = item_type ? *item_type : type_of_items(values);
  for (StagedValue& value : values) value = coerce(body, value, type, "an item of the list", Leniency::Operator);
  return fresh(body, list_of(type), spell(values), values);
}

StagedValue make_dict(Body& body, const StagedValues& parts, const std::optional<Type>& type) {
  StagedValues values = type ? parts : values_of(body, parts);
  const Type whole = type ? *type : dict_of(type_of_items(values, 0, 2), type_of_items(values, 1, 2));
  if (!is_hashable(whole.arguments[0]))
    unsupported(fmt::format("a dict with keys of type {}", to_string(whole.arguments[0])));
  std::vector<std::string> entries;
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = coerce(body, values[i], whole.arguments[i % 2], i % 2 == 0 ? "a key" : "a value of the dict");
    if (i % 2 == 1) entries.push_back(fmt::format("{}: {}", values[i - 1].code, values[i].code));
  }
  return fresh(body, whole, join(entries), values);
}

StagedValue empty_display(Body& body, const Expr& expr, Kind kind) {
  const auto& decided = body.program.decisions.empty_displays;
  const auto found = decided.find({&expr, body.types});
  StagedValue result = fresh(body,
                             found != decided.end() ? found->second
                             : kind == Kind::List   ? list_of(kTensor)
                                                    : dict_of(kString, kTensor),
                             "", {});
  if (found == decided.end()) result.empty_display = &expr;
  return result;
}

void guess_again(Body& body, const StagedValue& operand, const Type& type) {
  if (operand.empty_display == nullptr || type.kind != operand.type.kind || same_type(type, operand.type)) return;
  if (body.filled_displays.contains(operand.empty_display)) return;
  if (body.program.decisions.empty_displays.emplace(std::pair(operand.empty_display, body.types), type).second)
    throw Reconsider();
}

StagedValue collect(Body& body, FunctionRef<void(Visit)> fill) {
  // A first pass, whose code is dropped, finds the type.
  StagedValues samples;
  body.arm({}, [&] { fill([&](const StagedValue& item) { samples.push_back(as_value(body, item)); }); });
  const StagedValue list = shared(make_list(body, {}, type_of_items(samples)));
  fill([&](const StagedValue& item) { call_container_method(body, list, "append", {{item}}); });
  return list;
}

void comprehend(Body& body, std::span<const Expr> clauses, Body::Steps steps) {
  if (clauses.empty()) return steps();
  const auto go_on = [&] { comprehend(body, clauses.subspan(1), steps); };
  if (clauses[0].kind != Expr::Kind::For) return body.branch(test(body, clauses[0]), go_on, [] {});
  const Series series = series_of(body, evaluate(body, clauses[0][1]));
  const Scope outside = body.scope;
  for_each(body, series, {}, [&](const StagedValue& item) {
    assign(body, clauses[0][0], item);
    go_on();
  });
  body.scope = outside;
}

StagedValue concatenate(Body& body, const StagedValues& items, std::span<const size_t> spread) {
  const StagedValue list = shared(make_list(body, {}, items[spread[0]].type.arguments[0]));
  for (size_t i = 0; i < items.size(); ++i)
    call_container_method(body, list, std::ranges::count(spread, i) > 0 ? "extend" : "append", {{items[i]}});
  return list;
}

}  // namespace rush::scripting::staged
