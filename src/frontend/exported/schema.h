#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "rushlight/core/value.h"

// Small pieces of the JSON that torch.export writes, whose schema is torch/_export/serde/schema.py.

namespace rush::archive::exported {

/// One case of a union, which is written as an object with one key.
struct Tagged {
  const std::string& tag;
  const Value& content;
};

Tagged untag(const Value& json);

/// The field of an object, or null if it is null or was left out, as older versions leave out newer fields.
const Value* optional_field(const Value& json, std::string_view name);

/// The schema numbers dtypes in its own way.
DType to_dtype(const Value& json);

/// The name of the graph's value that an Argument refers to, or null if it is a literal or a list.
const std::string* value_name(const Value& argument);

/// The value of an Argument that is one literal, in the form that operators take.
std::optional<Value> literal_value(const Value& argument);

/// For an Argument that is a list, its items as Arguments.
std::optional<std::vector<Value>> list_items(const Value& argument);

}  // namespace rush::archive::exported
