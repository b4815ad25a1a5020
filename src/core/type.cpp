#include "rushlight/core/type.h"

#include <algorithm>

#include "core/format.h"
#include "core/packed.h"
#include "rushlight/core/object.h"

namespace rush {
namespace {

using Kind = Type::Kind;

bool is_tuple_of(const Value& value, const std::vector<Type>& types) {
  return value.is_tuple() &&
         std::equal(value.items().begin(), value.items().end(), types.begin(), types.end(), is_instance);
}

bool is_list_of(const Value& value, const Type& type) {
  return value.is_list() && std::all_of(value.items().begin(), value.items().end(),
                                        [&](const Value& item) { return is_instance(item, type); });
}

bool is_dict_of(const Value& value, const Type& key_type, const Type& value_type) {
  return value.is_dict() &&
         std::all_of(value.dict().entries().begin(), value.dict().entries().end(), [&](const Dict::Entry& entry) {
           return is_instance(entry.first, key_type) && is_instance(entry.second, value_type);
         });
}

}  // namespace

bool is_instance(const Value& value, const Type& type) {
  switch (type.kind) {
    case Kind::Any:
      return true;
    case Kind::None:
      return value.is_none();
    case Kind::Bool:
      return value.is_bool();
    case Kind::Int:
      return value.is_int();
    case Kind::Float:
      return value.is_float();
    case Kind::Complex:
      return value.is_complex();
    case Kind::Number:
      return value.is_number();
    case Kind::String:
      return value.is_string();
    case Kind::Device:
      return value.is_device();
    case Kind::Tensor:
      return value.is_tensor();
    case Kind::AnyTuple:
      return value.is_tuple();
    case Kind::Optional:
      return value.is_none() || is_instance(value, type.arguments.at(0));
    case Kind::Union:
      return std::any_of(type.arguments.begin(), type.arguments.end(),
                         [&](const Type& member) { return is_instance(value, member); });
    case Kind::Tuple:
      return is_tuple_of(value, type.arguments) && (!type.names || value.tuple().names());
    case Kind::List:
      return is_list_of(value, type.arguments.at(0));
    case Kind::Dict:
      return is_dict_of(value, type.arguments.at(0), type.arguments.at(1));
    case Kind::Future:
      return is_instance(value, type.arguments.at(0));
    case Kind::Class:
      if (is_packed(value)) return value.tuple().names()->type == type.names->type;
      return value.is_object() && value.object()->class_name() == type.names->type;
    case Kind::Interface:
      return value.is_object();
    case Kind::Enum:
      return value.is_tuple() && value.tuple().names() && value.tuple().names()->type == type.names->type;
  }
  return false;
}

bool is_declared_instance(const Value& value, const Type& type) {
  const auto fits = [&](const Type& member) { return is_declared_instance(value, member); };
  if (type.kind == Kind::Union) return std::ranges::any_of(type.arguments, fits);
  if (type.kind == Kind::Optional) return value.is_none() || fits(type.arguments.at(0));
  if (!is_instance(value, type)) return false;
  if (type.kind == Kind::Tuple) return std::ranges::equal(value.items(), type.arguments, is_declared_instance);
  const std::shared_ptr<const Type> declared = value.declared_type();
  return !declared || type.kind == Kind::Future || matches(*declared, type);
}

bool matches(const Type& type, const Type& pattern) {
  if (pattern.kind == Kind::Any || (pattern.kind == Kind::AnyTuple && type.kind == Kind::Tuple)) return true;
  if (type.kind != pattern.kind || (type.names && pattern.names && type.names->type != pattern.names->type))
    return false;
  return type.kind == Kind::Union || std::ranges::equal(type.arguments, pattern.arguments, matches);
}

const Type* find_kind(const Type& type, Kind kind) {
  if (type.kind == kind) return &type;
  if (type.kind != Kind::Optional && type.kind != Kind::Union) return nullptr;
  for (const Type& member : type.arguments) {
    if (const Type* found = find_kind(member, kind)) return found;
  }
  return nullptr;
}

std::string to_string(const Type& type) {
  if (type.names) return std::string(unqualified(type.names->type));
  constexpr std::string_view kNames[] = {"Any",    "None",  "bool",   "int",    "float", "complex",
                                         "number", "str",   "Device", "Tensor", "tuple", "Optional",
                                         "Union",  "Tuple", "List",   "Dict",   "Future"};
  std::string name(kNames[static_cast<int>(type.kind)]);
  if (type.kind < Kind::Optional) return name;
  return name + "[" + join(type.arguments, [](const Type& argument) { return to_string(argument); }) + "]";
}

}  // namespace rush
