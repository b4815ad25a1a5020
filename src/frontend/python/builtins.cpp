// Python's built-in functions, and those of PyTorch's that aren't operators.

#include <algorithm>

#include "frontend/python/rules.h"

namespace rush::scripting::staged {
namespace {

StagedValue super_of(Body& body, const Expr& call) {
  const std::vector<ParameterDecl>& parameters = body.request.source->stmt.parameters;
  const Entity* cls = call.operands.size() == 3 ? evaluate(body, call[1]).entity
                                                : body.program.sources.host().global(body.function(), "__class__");
  if (cls == nullptr || !body.request.takes_self) reject("super() must be in a method");
  return {.form = Form::Super, .items = {*body.scope.find(parameters[0].name)}, .entity = cls};
}

/// `any` or `all`. Each item is tested as it is made, so the items needn't share a type.
StagedValue quantify(Body& body, const Expr& items, bool wanted) {
  const StagedValue found = shared(make_list(body, {}, kBool));
  bool is_possible = false;
  const auto note = [&](const StagedValue& flag) {
    if (flag.is_known(!wanted)) return;
    is_possible = true;
    call_container_method(body, found, "append", {{flag}});
  };
  if (items.kind == Expr::Kind::Comprehension && items[0].kind == Expr::Kind::List) {
    comprehend(body, std::span(items.operands).subspan(1), [&] { note(test(body, items[0][0]).flag); });
  } else {
    for_each(body, series_of(body, evaluate(body, items)), {},
             [&](const StagedValue& item) { note(truth(body, item)); });
  }
  return is_possible ? body.apply(wanted ? "aten::any" : "aten::all", {found}, kBool) : constant(!wanted);
}

StagedValue look_up(Body& body, const std::string& name, const StagedValues& given) {
  const std::string attribute = require_constant(given[1], kString, "the attribute's name").string();
  const Attribute* own = given[0].is(Kind::Class) ? body.program.object_type(given[0].type).find(attribute) : nullptr;
  if (name == "hasattr") {
    if (given[0].is_value() && !given[0].is(Kind::Class) && !given[0].is(Kind::Tuple))
      unsupported(fmt::format("hasattr on {}", describe(given[0])));
    bool exists = own != nullptr;
    if (!exists) body.arm({}, [&] { exists = find_attribute(body, given[0], attribute).has_value(); });
    return constant(exists);
  }
  return given.size() == 2 ? get_attribute(body, given[0], attribute)
                           : find_attribute(body, given[0], attribute).value_or(given[2]);
}

StagedValue length_of(Body& body, const StagedValue& operand) {
  if (std::optional<StagedValue> own = call_special(body, operand, "__len__")) return *own;
  if (operand.is(Kind::Tuple)) return constant(operand.type.arguments.size());
  if (operand.has_items) return constant(operand.items.size() / (operand.is(Kind::Dict) ? 2 : 1));
  const bool is_sized =
      operand.is(Kind::List) || operand.is(Kind::Dict) || operand.is(Kind::String) || operand.is(Kind::Tensor);
  if (!is_sized && !operand.is(Kind::Class) && operand.form != Form::Series)
    reject(fmt::format("{} has no length", describe(operand)), {operand});
  return is_sized ? body.apply("aten::len", {operand}, kInt) : series_of(body, operand).length;
}

StagedValue extreme(Body& body, const std::string& name, const StagedValues& given) {
  const std::optional<StagedValues> items = given.size() > 1 ? given : known_items(body, given[0]);
  if (!items || items->empty()) {
    const StagedValue list = to_list(body, given[0]);
    if (!is_numeric(list.type.arguments[0])) unsupported(fmt::format("{} of {}", name, describe(list)));
    return body.apply("prim::" + name, {list}, list.type.arguments[0]);
  }
  StagedValue best = (*items)[0];
  for (const StagedValue& next : std::span(*items).subspan(1)) {
    if (same_type(best.type, next.type) && (best.is(Kind::List) || best.is(Kind::Bool))) {
      best = best.is(Kind::Bool) ? binary(body, name == "max" ? "|" : "&", best, next)
                                 : body.apply("prim::" + name, {best, next}, best.type);
      continue;
    }
    if (!best.is_number() || !next.is_number()) {
      best = body.choose(
          {truth(body, compare(body, name == "max" ? ">" : "<", next, best))}, [&] { return StagedValue(next); },
          [&] { return best; });
      continue;
    }
    const Type type = promoted(best.type, next.type);
    best = body.apply("prim::" + name, {convert(body, best, type), convert(body, next, type)}, type);
  }
  return best;
}

StagedValue total(Body& body, const StagedValue& items, const StagedValue& start) {
  const std::string name = "?" + body.temporary();
  const Series series = series_of(body, items);
  StagedValue sample;
  if (!series.unrolled) body.arm({}, [&] { sample = series.item(runtime(kInt, "0")); });
  body.bind(name,
            sample.is(Kind::Tensor) && start.is_number() ? body.apply("prim::NumToTensor", {start}, kTensor) : start);
  for_each(body, series, {name},
           [&](const StagedValue& item) { body.bind(name, binary(body, "+", *body.scope.find(name), item)); });
  return *body.scope.names.extract(name).mapped();
}

std::optional<StagedValue> make_series(Body& body, const std::string& name, const StagedValues& given) {
  const auto whole = [&](size_t i) { return coerce(body, given[i], kInt, "the bound of a range", Leniency::Operator); };
  if (name == "range" && given.size() <= 3) {
    return of_series(range_series(body, given.size() > 1 ? whole(0) : constant(0), whole(given.size() > 1 ? 1 : 0),
                                  given.size() > 2 ? whole(2) : constant(1)));
  }
  if (name != "zip" && name != "enumerate" && name != "reversed") return std::nullopt;
  std::vector<Series> parts(name == "zip" ? given.size() : 1);
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = series_of(body, given[i]);
  const Series first = parts[0];
  if (name == "enumerate") {
    const StagedValue start = given.size() > 1 ? whole(1) : constant(0);
    parts.insert(parts.begin(), {first.length, [&body, start](const StagedValue& i) {
                                   return start.code == "0" ? i : binary(body, "+", start, i);
                                 }});
  }
  if (name != "reversed") return of_series(zip_series(body, parts));
  const StagedValue last = binary(body, "-", first.length, constant(1));
  return of_series({first.length,
                    [&body, first, last](const StagedValue& i) { return first.item(binary(body, "-", last, i)); },
                    first.unrolled});
}

std::optional<StagedValue> convert_one(Body& body, const std::string& name, const StagedValue& x) {
  if (name == "bool") return truth(body, x);
  if (name == "len") return length_of(body, x);
  if (name == "wait") return x;
  if (name == "unwrap") return body.apply("aten::_unwrap_optional", {x}, without_none(as_value(body, x).type));
  if (name == "int" || name == "float" || name == "str") {
    if (std::optional<StagedValue> own = call_special(body, x, fmt::format("__{}__", name))) return own;
  }
  constexpr std::string_view kRepeats[] = {"single", "pair", "triple", "quadruple"};
  if (const auto* repeat = std::ranges::find(kRepeats, name); repeat != std::end(kRepeats))
    return x.is_number() ? make_list(body, StagedValues(repeat - kRepeats + 1, x)) : to_list(body, x);
  if (name == "str") return x.is(Kind::String) ? x : body.apply("aten::str", {as_value(body, x)}, kString);
  if (name == "int" || name == "float")
    return x.is(name == "int" ? Kind::Int : Kind::Float)
               ? x
               : call_operator(body, name == "int" ? "aten::Int" : "aten::Float", {{x}});
  if (name == "abs" && (x.is_number() || x.is(Kind::Tensor)))
    return body.apply(x.is_number() ? "prim::abs" : "aten::abs", {x}, x.is(Kind::Complex) ? kFloat : x.type);
  if (name == "round" && x.is_number())
    return body.apply("aten::Int", {body.apply("aten::round", {convert(body, x, kFloat)}, kFloat)}, kInt);
  if (name == "dict" && x.is(Kind::Dict)) return call_container_method(body, x, "copy", {});
  if (name != "list" && name != "tuple" && name != "Size" && name != "sorted" && name != "dict") return std::nullopt;
  if (const std::optional<StagedValues> items = known_items(body, x)) {
    if (name == "tuple") return tuple_of(*items);
    if (name == "list" && !items->empty() && (*items)[0].is(Kind::Class)) return of_items(*items);
  }
  const StagedValue list = to_list(body, x);
  if (name == "sorted") compile_ordering(body, list);
  if (name != "dict") return body.apply(name == "sorted" ? "aten::sorted" : "aten::list", {list}, list.type);
  const Type& pair = list.type.arguments[0];
  if (pair.kind != Kind::Tuple || pair.arguments.size() != 2) return std::nullopt;
  return body.apply("aten::dict", {list}, {Kind::Dict, pair.arguments});
}

/// `dict(a=1)` or `dict(items, a=1)`.
StagedValue dict_with_keywords(Body& body, const Call& call) {
  StagedValues parts;
  for (size_t i = 0; i < call.keywords.size(); ++i)
    parts.insert(parts.end(), {constant(call.keywords[i]), call.values[call.positional_count() + i]});
  if (call.positional_count() == 0) return make_dict(body, parts);
  const StagedValue dict = shared(call_builtin(body, "dict", {{call.values[0]}}));
  call_container_method(body, dict, "update", {{make_dict(body, parts)}});
  return dict;
}

StagedValue grad_mode(Body& body, const StagedValue& enabled) {
  const std::string cls = body.program.grad_mode_class();
  const StagedValue manager =
      body.let({.kind = Kind::Class, .names = std::make_shared<const TupleNames>(TupleNames{cls})},
               fmt::format("{0}.__new__({0})", cls));
  body.emit(fmt::format("{}.__init__({})", manager.code, enabled.code));
  return manager;
}

}  // namespace

std::optional<StagedValue> call_special_form(Body& body, const std::string& name, const Expr& call) {
  const size_t count = call.operands.size() - 1;
  if (name == "true" || name == "false") return constant(name == "true");
  if (name == "super") return super_of(body, call);
  if (name == "isinstance" && count == 2 && call[0].text == "isinstance") return test(body, call).flag;
  if ((name == "any" || name == "all") && count == 1) return quantify(body, call[1], name == "any");
  if ((name == "list" || name == "dict") && count == 0)
    return empty_display(body, call, name == "list" ? Kind::List : Kind::Dict);
  if (name == "warn" && count > 0) return body.apply("aten::warn", {message_of(body, call[1])}, kNone);
  if (name == "assert" && count > 0) {
    compile_assertion(body, call[1], count > 1 ? &call[2] : nullptr);
    return constant({});
  }
  if ((name != "annotate" && name != "cast") || count != 2) return std::nullopt;
  Declared declared = body.program.declared(&call[1], body.function());
  const StagedValue value = evaluate(body, call[2]);
  declared.infer = declared.infer || name == "cast";
  if (name == "cast" && declared.type && is_union(value.type) && accepts(value.type, *declared.type))
    return narrow(body, value, *declared.type);
  return annotated(body, value, declared, "the value");
}

StagedValue call_builtin(Body& body, const std::string& name, const Call& call) {
  const StagedValues& given = call.values;
  const size_t count = given.size();
  if (name == "fork" && count > 0) return invoke(body, given[0], {{given.begin() + 1, given.end()}, call.keywords});
  if (name == "device") return call_operator(body, "aten::device", call);
  if (name == "complex") return call_operator(body, "aten::Complex", call);
  // It only marks a block for PyTorch's profiler or its fuser.
  if (name == "marker") return of_entity(*body.program.sources.keep({.kind = Entity::Kind::Builtin, .name = name}));
  if (name == "zip" && call.keywords == std::vector<std::string>{"strict"} && given.back().is_known(false))
    return call_builtin(body, name, {{given.begin(), given.end() - 1}});
  if (name == "dict" && !call.keywords.empty() && call.positional_count() <= 1) return dict_with_keywords(body, call);
  if (count == 0 && (name == "no_grad" || name == "enable_grad"))
    return grad_mode(body, constant(name == "enable_grad"));
  if ((call.keywords.empty() || name == "enumerate" || name == "sum") && call.spread.empty()) {
    if (name == "print") {
      StagedValues values(count);
      std::ranges::transform(given, values.begin(), [&](const StagedValue& each) { return as_value(body, each); });
      return body.apply("prim::Print", values, kNone);
    }
    std::optional<StagedValue> result = count > 0 ? make_series(body, name, given) : std::nullopt;
    if (!result && count == 1) result = convert_one(body, name, given[0]);
    if (result) return *result;
    if (count > 0 && (name == "min" || name == "max")) return extreme(body, name, given);
    if (count > 0 && name == "sum") return total(body, given[0], count > 1 ? given[1] : constant(0));
    if (count > 1 && (name == "getattr" || name == "hasattr")) return look_up(body, name, given);
    if (count > 0 && count <= 3 && name == "slice") {
      const StagedValue none = constant({});
      return {.form = Form::Slice,
              .items = {count > 1 ? given[0] : none, given[count > 1 ? 1 : 0], count > 2 ? given[2] : none}};
    }
    if (count == 2 && name == "pow") return binary(body, "**", given[0], given[1]);
    if (count == 2 && name == "divmod")
      return tuple_of({binary(body, "//", given[0], given[1]), binary(body, "%", given[0], given[1])});
  }
  unsupported(fmt::format("this call of {}", name));
}

}  // namespace rush::scripting::staged
