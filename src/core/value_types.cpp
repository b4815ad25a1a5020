#include "core/value_types.h"

#include <algorithm>

#include "base/watchdog.h"
#include "core/conversions.h"
#include "core/packed.h"
#include "rushlight/core/object.h"

namespace rush {
namespace {

bool same_names(const Type& a, const Type& b) {
  return a.names && b.names ? a.names->type == b.names->type && a.names->fields == b.names->fields : a.names == b.names;
}

/// What a container holds. Containers are invariant, so beyond an Optional there is no middle ground.
Type item_type(const std::vector<Type>& items, Type::Kind if_empty) {
  if (items.empty()) return {if_empty};
  const auto is_none = [](const Type& type) { return type.kind == Type::Kind::None; };
  const auto first = std::ranges::find_if_not(items, is_none);
  if (first == items.end()) return {Type::Kind::Optional, {{Type::Kind::Tensor}}};
  if (!std::ranges::all_of(items, [&](const Type& type) { return is_none(type) || same_type(type, *first); }))
    return {};
  return std::ranges::any_of(items, is_none) ? Type{Type::Kind::Optional, {*first}} : *first;
}

bool is_empty(const Value& container) {
  return container.is_dict() ? container.dict().entries().empty() : container.items().empty();
}

}  // namespace

bool same_type(const Type& a, const Type& b) {
  return a.kind == b.kind && same_names(a, b) && std::ranges::equal(a.arguments, b.arguments, same_type);
}

Type common_type(const Type& a, const Type& b) {
  using enum Type::Kind;
  if (same_type(a, b)) return a;
  if (b.kind == None || (b.kind == Optional && a.kind != None && a.kind != Optional)) return common_type(b, a);
  if (a.kind == None || a.kind == Optional) {
    const Type& other = b.kind == Optional ? b.arguments[0] : b;
    const Type present = a.kind == None ? other : common_type(a.arguments[0], other);
    return present.kind == Any ? present : Type{Optional, {present}};
  }
  if (a.kind != b.kind || !same_names(a, b) || a.arguments.size() != b.arguments.size()) return {};
  Type both = a;
  for (size_t i = 0; i < a.arguments.size(); ++i) both.arguments[i] = common_type(a.arguments[i], b.arguments[i]);
  return both;
}

Type type_of(const Value& value, FunctionRef<Type(const Value&)> type_of_object) {
  using enum Type::Kind;
  if (value.kind() <= Value::Kind::Tensor) return {plain_kind(value)};
  if (value.is_object()) return type_of_object(value);
  if (is_packed(value)) return {Class, {}, value.tuple().names()};

  check_stack();
  std::vector<Type> keys;
  std::vector<Type> items;
  if (value.is_dict()) {
    for (const auto& [key, item] : value.dict().entries()) {
      keys.push_back(type_of(key, type_of_object));
      items.push_back(type_of(item, type_of_object));
    }
    return {Dict, {item_type(keys, String), item_type(items, Tensor)}};
  }
  for (const Value& item : value.items()) items.push_back(type_of(item, type_of_object));
  if (value.is_list()) return {List, {item_type(items, Tensor)}};
  return {Tuple, std::move(items), value.tuple().names()};
}

Type type_of(const Value& value) {
  return type_of(value, [](const Value& object) -> Type {
    return {Type::Kind::Class, {}, std::make_shared<const TupleNames>(TupleNames{object.object()->class_name()})};
  });
}

Value typed_like(const Value& source, Value made) {
  std::shared_ptr<const Type> type = source.declared_type();
  if (!type && is_empty(made) && !is_empty(source)) type = std::make_shared<const Type>(type_of(source));
  made.declare(std::move(type));
  return made;
}

void remember_type(const Value& container) {
  if (!container.declared_type() && !is_empty(container))
    container.declare(std::make_shared<const Type>(type_of(container)));
}

bool holds_any(const Type& type) {
  return type.kind == Type::Kind::Any || std::ranges::any_of(type.arguments, holds_any);
}

}  // namespace rush
