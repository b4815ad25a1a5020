// Named tuples, enums, and the types of plain data.

#include <algorithm>

#include "core/format.h"
#include "frontend/python/program.h"
#include "frontend/python/spelling.h"

namespace rush::scripting::staged {

const Type& Program::record_type(const Entity& cls) {
  if (const auto known = records_.find(&cls); known != records_.end()) {
    if (!known->second)
      unsupported(fmt::format("a named tuple that contains itself, as {} does,", unqualified(cls.name)));
    return *known->second;
  }
  const bool is_enum = cls.kind == Entity::Kind::Enum;
  if (is_enum && !cls.value.items().empty() && !cls.value[0].is_tuple()) return cls.value[0].is_int() ? kInt : kString;
  Type type = {is_enum ? Type::Kind::Enum : Type::Kind::Tuple};
  std::vector<std::string> fields;
  std::string body;
  if (is_enum) {
    fields = {"name", "value"};
    for (const Value& member : cls.value.items()) {
      const Value& value = member[1];
      if (value.kind() != cls.value[0][1].kind() || !(value.is_int() || value.is_float() || value.is_string())) {
        unsupported(fmt::format("the enum {}", unqualified(cls.name)),
                    "Its values must all be ints, floats or strings");
      }
      body += fmt::format("  {} = {}\n", identifier(member[0].string()), spell_scalar(value));
    }
  } else {
    records_[&cls];
    for (const Value& field : cls.value.items()) {
      const Declared annotation = declared_attribute(cls, field.string());
      if (!annotation.type && !annotation.problem.empty()) {
        records_.erase(&cls);
        unsupported(
            fmt::format("{}, in the field '{}' of {},", annotation.problem, field.string(), unqualified(cls.name)));
      }
      fields.push_back(identifier(field.string()));
      type.arguments.push_back(annotation.type.value_or(kTensor));
      body += fmt::format("  {} : {}\n", fields.back(), spell(type.arguments.back()));
    }
  }
  const std::string name = unique_name(cls.name);
  define(name, fmt::format("class {}({}):\n{}", unqualified(name), is_enum ? "Enum" : "NamedTuple",
                           body.empty() ? "  pass\n" : body));
  record_classes_[name] = &cls;
  type.names = std::make_shared<const TupleNames>(TupleNames{name, std::move(fields)});
  return records_[&cls].emplace(std::move(type));
}

const Entity* Program::record_class(const Type& type) const {
  const auto found = type.names ? record_classes_.find(type.names->type) : record_classes_.end();
  return found == record_classes_.end() ? nullptr : found->second;
}

std::optional<Type> Program::type_of(const Value& value) {
  if (value.kind() <= Value::Kind::Device) return constant(value).type;
  if (value.is_tensor()) return kTensor;
  if (value.is_object()) return std::nullopt;
  if (value.is_tuple() && value.tuple().names()) {
    if (const Entity* cls = sources.host().class_named(value.tuple().names()->type)) return record_type(*cls);
  }
  std::vector<Type> keys;
  std::vector<Type> items;
  const auto add = [&](std::vector<Type>& types, const Value& item) {
    std::optional<Type> type = type_of(item);
    if (type) types.push_back(std::move(*type));
    return type.has_value();
  };
  if (value.is_dict()) {
    for (const auto& [key, item] : value.dict().entries()) {
      if (!add(keys, key) || !add(items, item)) return std::nullopt;
    }
  } else if (!std::ranges::all_of(value.items(), [&](const Value& item) { return add(items, item); })) {
    return std::nullopt;
  }
  if (value.is_tuple()) return Type{Type::Kind::Tuple, std::move(items)};
  const Type item = unify_items(items).value_or(union_of(items));
  if (value.is_list()) return list_of(item);
  const std::optional<Type> key = keys.empty() ? kString : unify_items(keys);
  return key && is_hashable(*key) ? std::optional(dict_of(*key, item)) : std::nullopt;
}

std::optional<Value> Program::fit(const Value& value, const Type& type) {
  if (is_union(type)) {
    const std::vector<Type> members = alternatives(type);
    const auto exact = std::ranges::find_if(members, [&](const Type& member) { return is_instance(value, member); });
    if (exact != members.end()) return fit(value, *exact);
    for (const Type& member : members) {
      if (std::optional<Value> fitted = fit(value, member)) return fitted;
    }
    return std::nullopt;
  }
  if (type.kind == Type::Kind::Float && value.is_int()) return value.to_float();
  if (type.kind == Type::Kind::Enum) {
    const std::optional<Type> given = type_of(value);
    if (!given || !same_type(*given, type)) return std::nullopt;
    return Tuple({identifier(value[0].string()), value[1]}, type.names);
  }
  if (type.kind == Type::Kind::Dict && value.is_dict()) {
    Dict dict;
    for (const auto& [key, item] : value.dict().entries()) {
      const std::optional<Value> parts[] = {fit(key, type.arguments[0]), fit(item, type.arguments[1])};
      if (!parts[0] || !parts[1]) return std::nullopt;
      dict.set(*parts[0], *parts[1]);
    }
    return dict;
  }
  const bool to_list = type.kind == Type::Kind::List;
  if ((to_list || type.kind == Type::Kind::Tuple) && value.is_sequence()) {
    std::vector<Value> items = value.items();
    if (!to_list && items.size() != type.arguments.size()) return std::nullopt;
    for (size_t i = 0; i < items.size(); ++i) {
      std::optional<Value> item = fit(items[i], type.arguments[to_list ? 0 : i]);
      if (!item) return std::nullopt;
      items[i] = std::move(*item);
    }
    return to_list ? Value(List(std::move(items))) : Value(Tuple(std::move(items), type.names));
  }
  return is_instance(value, type) ? std::optional(value) : std::nullopt;
}

std::string Program::literal(const Value& value, const Type& type) {
  if (value.kind() <= Value::Kind::Device) return spell_scalar(value);
  if (value.is_tensor()) {
    std::vector<Value>& table = output.constants;
    const size_t position = std::ranges::find(table, value.identity(), &Value::identity) - table.begin();
    if (position == table.size()) table.push_back(value);
    return fmt::format("CONSTANTS.c{}", position);
  }
  for (const Type& member : is_union(type) ? alternatives(type) : std::vector<Type>()) {
    if (is_instance(value, member)) return literal(value, member);
  }
  if (type.kind == Type::Kind::Any) return literal(value, type_of(value).value());
  if (type.kind == Type::Kind::Enum) return fmt::format("{}.{}", spell(type), value[0].string());
  if (value.is_dict()) {
    return spell_container(type, join(value.dict().entries(), [&](const Dict::Entry& entry) {
                             return fmt::format("{}: {}", literal(entry.first, type.arguments[0]),
                                                literal(entry.second, type.arguments[1]));
                           }));
  }
  size_t position = 0;
  const std::string items = join(value.items(), [&](const Value& item) {
    return literal(item, type.arguments[value.is_list() ? 0 : position++]);
  });
  if (value.is_list()) return spell_container(type, items);
  return fmt::format("{}({}{})", type.names ? spell(type) : "", items, position == 1 ? "," : "");
}

}  // namespace rush::scripting::staged
