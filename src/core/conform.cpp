#include "core/conform.h"

#include "base/check.h"
#include "core/binding.h"
#include "core/conversions.h"
#include "core/format.h"
#include "rushlight/core/object.h"

namespace rush {
namespace {

using Kind = Type::Kind;

std::vector<Value> conform_items(const Value& sequence, const Type& type, const std::string& name) {
  std::vector<Value> items = sequence.items();
  for (size_t i = 0; i < items.size(); ++i) {
    items[i] = conform(items[i], type.arguments[type.kind == Kind::List ? 0 : i], fmt::format("{}[{}]", name, i));
  }
  return items;
}

Dict conform_entries(const Dict& dict, const Type& type, const std::string& name) {
  std::vector<Dict::Entry> entries = dict.entries();
  for (auto& [key, item] : entries) {
    item = conform(item, type.arguments[1], fmt::format("{}[{}]", name, repr(key)));
    key = conform(key, type.arguments[0], "a key of " + name);
  }
  return Dict(std::move(entries));
}

}  // namespace

Value conform(const Value& value, const Type& type, const std::string& name) {
  if (is_instance(value, type) && (type.kind != Kind::Tuple || value.tuple().names() == type.names)) return value;
  if (conversion_cost(plain_kind(value), type.kind, Leniency::Store)) return convert_plain(value, type.kind);
  switch (type.kind) {
    case Kind::Bool:
      if (value.is_int() && (value.to_int() == 0 || value.to_int() == 1)) return value.to_int() == 1;
      break;
    case Kind::Optional:
      return conform(value, type.arguments[0], name);
    case Kind::Union:
      if (value.is_int() && find_kind(type, Kind::Float) != nullptr) return value.to_float();
      break;
    case Kind::Enum:
      if (value.is_tuple() && value.items().size() == 2 && value[0].is_string())
        return Tuple(value.items(), type.names);
      break;
    case Kind::Tuple:
      if (value.is_sequence() && value.items().size() == type.arguments.size())
        return Tuple(conform_items(value, type, name), type.names);
      break;
    case Kind::List:
      if (value.is_sequence()) return List(conform_items(value, type, name));
      break;
    case Kind::Dict:
      if (value.is_dict()) return conform_entries(value.dict(), type, name);
      if (const Value dict = value.is_object() ? value.object()->as_dict() : Value(); dict.is_dict())
        return conform(dict, type, name);
      break;
    default:
      break;
  }
  fail("{} must be of type {}, but it is {}", name, to_string(type), describe(value));
}

Values conform_arguments(Value self, const Signature& signature, const Arguments& arguments) {
  const bool in_order = arguments.keywords().empty() && arguments.values().size() == signature.parameters.size() &&
                        (signature.parameters.empty() || !signature.parameters.back().keyword_only);
  const Values rearranged = in_order ? Values() : bind_arguments(signature, arguments);
  const std::span<const Value> bound = in_order ? arguments.values() : rearranged;

  Values conformed;
  conformed.reserve(bound.size() + 1);
  conformed.push_back(std::move(self));
  try {
    for (size_t i = 0; i < bound.size(); ++i) {
      conformed.push_back(conform(bound[i], signature.parameters[i].type, signature.parameters[i].name));
    }
  } catch (Error& error) {
    error.name_subject(signature.name);
    error.add_note("its signature is " + to_string(signature));
    throw;
  }
  return conformed;
}

}  // namespace rush
