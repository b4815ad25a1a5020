// The methods of lists and dicts.

#include <algorithm>

#include "frontend/python/rules.h"

namespace rush::scripting::staged {
namespace {

std::optional<StagedValue> call_list_method(Body& body, const StagedValue& list, const std::string& name,
                                            const StagedValues& given) {
  const auto run = [&](const StagedValues& arguments, const Type& result) {
    return body.apply("aten::" + name, Call{arguments}.after(list).values, result);
  };
  const auto position = [&] { return coerce(body, given[0], kInt, "the position"); };
  const size_t count = given.size();
  if (name == "sort") compile_ordering(body, list);
  if (count == 0 && (name == "clear" || name == "reverse" || name == "sort")) return run({}, kNone);
  if (count == 1 && name == "sort") return run({truth(body, given[0])}, kNone);
  if (count == 0 && name == "copy") return run({}, list.type);
  if (count <= 1 && name == "pop") return run({count == 0 ? constant(-1) : position()}, list.type.arguments[0]);
  if (count == 1 && (name == "append" || name == "remove")) return run({as_item_of(body, list, given[0])}, kNone);
  if (count == 1 && (name == "index" || name == "count")) return run({as_item_of(body, list, given[0])}, kInt);
  if (count == 2 && name == "insert") return run({position(), as_item_of(body, list, given[1])}, kNone);
  if (count != 1 || name != "extend") return std::nullopt;
  const StagedValue more = to_list(body, given[0]);
  if (!conversion_cost(more, list.type)) guess_again(body, list, more.type);
  return run({coerce(body, more, list.type, "what is added")}, kNone);
}

std::optional<StagedValue> call_dict_method(Body& body, const StagedValue& dict, const std::string& name,
                                            const StagedValues& given) {
  const auto run = [&](const StagedValues& arguments, const Type& result) {
    return body.apply("aten::" + name, Call{arguments}.after(dict).values, result);
  };
  const Type& value = dict.type.arguments[1];
  const auto key = [&] { return coerce(body, given[0], dict.type.arguments[0], "the key"); };
  const size_t count = given.size();
  if (count == 0 && (name == "keys" || name == "values"))
    return run({}, list_of(dict.type.arguments[name == "keys" ? 0 : 1]));
  if (count == 0 && name == "popitem") return run({}, {Kind::Tuple, dict.type.arguments});
  if (count == 0 && name == "items") return run({}, list_of({Kind::Tuple, dict.type.arguments}));
  if (count == 0 && (name == "copy" || name == "clear")) return run({}, name == "copy" ? dict.type : kNone);
  if (name == "get" && (count == 1 || (count == 2 && given[1].is(Kind::None)))) return run({key()}, optional_of(value));
  if (count == 1 && name == "pop") return run({key()}, value);
  if (count == 2 && (name == "get" || name == "pop" || name == "setdefault")) {
    const StagedValue otherwise = as_item_of(body, dict, given[1], given.data());
    return run({key(), otherwise}, value);
  }
  if (count != 1 || name != "update") return std::nullopt;
  guess_again(body, dict, given[0].type);
  return run({coerce(body, given[0], dict.type, "what is added")}, kNone);
}

}  // namespace

void compile_ordering(Body& body, const StagedValue& list) {
  const StagedValue item = runtime(list.type.arguments[0], "item");
  if (item.is(Kind::Class)) compile_implied_call(body, item, "__lt__", {item});
}

StagedValue as_item_of(Body& body, const StagedValue& container, const StagedValue& value, const StagedValue* key) {
  if (container.empty_display != nullptr) {
    const Type item = as_value(body, value).type;
    guess_again(body, container, container.is(Kind::List) ? list_of(item) : dict_of(key->type, item));
    body.filled_displays.insert(container.empty_display);
  }
  return coerce(body, value, container.type.arguments.back(), fmt::format("an item of {}", describe(container)));
}

StagedValue call_container_method(Body& body, const StagedValue& container, const std::string& name, const Call& call) {
  std::optional<StagedValue> result;
  const bool is_reversal = name == "sort" && call.keywords == std::vector<std::string>{"reverse"};
  if ((call.keywords.empty() || is_reversal) && container.is(Kind::List))
    result = call_list_method(body, container, name, call.values);
  if (call.keywords.empty() && container.is(Kind::Dict)) result = call_dict_method(body, container, name, call.values);
  if (!result) unsupported(fmt::format("this call of '{}' on {}", name, describe(container)));
  return *result;
}

}  // namespace rush::scripting::staged
