#include "frontend/python/type_rules.h"

#include <algorithm>

namespace rush::scripting::staged {
namespace {

std::optional<Type> unify_tuples(const Type& a, const Type& b) {
  if (a.arguments.size() != b.arguments.size()) return std::nullopt;
  Type both = {Type::Kind::Tuple};
  for (size_t i = 0; i < a.arguments.size(); ++i) {
    std::optional<Type> item = unify(a.arguments[i], b.arguments[i]);
    if (!item) return std::nullopt;
    both.arguments.push_back(std::move(*item));
  }
  return both;
}

}  // namespace

bool is_hashable(const Type& type) {
  return is_numeric(type) || type.kind == Type::Kind::String || type.kind == Type::Kind::Tensor ||
         type.kind == Type::Kind::Device;
}

std::vector<Type> alternatives(const Type& type) {
  if (!is_union(type)) return {type};
  std::vector<Type> all;
  for (const Type& member : type.arguments) std::ranges::move(alternatives(member), std::back_inserter(all));
  if (type.kind == Type::Kind::Optional) all.push_back(kNone);
  return all;
}

Type union_of(std::span<const Type> types) {
  std::vector<Type> members;
  bool may_be_none = false;
  for (const Type& type : types) {
    for (Type& member : alternatives(type)) {
      if (member.kind == Type::Kind::Any) return kAny;
      if (member.kind == Type::Kind::None) {
        may_be_none = true;
      } else if (std::ranges::none_of(members, [&](const Type& known) { return same_type(known, member); })) {
        members.push_back(std::move(member));
      }
    }
  }
  if (members.size() == 1) return may_be_none ? Type{Type::Kind::Optional, std::move(members)} : members[0];
  if (members.empty()) return kNone;
  if (may_be_none) members.push_back(kNone);
  return {Type::Kind::Union, std::move(members)};
}

Type optional_of(const Type& type) { return union_of(std::vector{type, kNone}); }

Type without_none(const Type& type) {
  std::vector<Type> members = alternatives(type);
  std::erase_if(members, [](const Type& member) { return member.kind == Type::Kind::None; });
  return union_of(members);
}

bool accepts(const Type& wanted, const Type& given) {
  if (wanted.kind == Type::Kind::Any) return true;
  if (is_union(given)) {
    return std::ranges::all_of(alternatives(given), [&](const Type& member) { return accepts(wanted, member); });
  }
  if (is_union(wanted)) {
    return (wanted.kind == Type::Kind::Optional && given.kind == Type::Kind::None) ||
           std::ranges::any_of(wanted.arguments, [&](const Type& member) { return accepts(member, given); });
  }
  if (wanted.kind == Type::Kind::Number) return is_numeric(given) && given.kind != Type::Kind::Bool;
  if (wanted.kind == Type::Kind::Tuple && given.kind == Type::Kind::Tuple && !wanted.names) {
    return std::ranges::equal(wanted.arguments, given.arguments, accepts);
  }
  return same_type(wanted, given);
}

std::optional<Type> unify(const Type& a, const Type& b) {
  if (accepts(a, b)) return a;
  if (accepts(b, a)) return b;
  if (a.kind == Type::Kind::None || b.kind == Type::Kind::None) return union_of(std::vector{a, b});
  if (a.kind == Type::Kind::Optional || b.kind == Type::Kind::Optional) {
    const std::optional<Type> inner = unify(without_none(a), without_none(b));
    return inner ? std::optional(optional_of(*inner)) : std::nullopt;
  }
  if (a.kind == Type::Kind::Tuple && b.kind == Type::Kind::Tuple) return unify_tuples(a, b);
  // A shape is a tuple to Python and a list here, so the two often meet.
  if (a.kind == Type::Kind::Tuple && b.kind == Type::Kind::List) return unify(b, a);
  const auto is_item = [&](const Type& item) { return accepts(a.arguments[0], item); };
  if (a.kind == Type::Kind::List && b.kind == Type::Kind::Tuple && std::ranges::all_of(b.arguments, is_item)) return a;
  return std::nullopt;
}

std::optional<Type> unify_items(std::span<const Type> types) {
  if (types.empty()) return kTensor;
  const bool has_float = std::ranges::count(types, Type::Kind::Float, &Type::kind) > 0;
  std::optional<Type> all;
  for (const Type& type : types) {
    const Type& item = has_float && type.kind == Type::Kind::Int ? kFloat : type;
    all = all ? unify(*all, item) : item;
    if (!all) break;
  }
  return all;
}

}  // namespace rush::scripting::staged
