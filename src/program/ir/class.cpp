#include "program/ir/class.h"

#include <algorithm>

#include "base/check.h"

namespace rush::ir {

Class Class::without_fields() const {
  Class bare = *this;
  bare.fields_.clear();
  bare.positions_.clear();
  return bare;
}

void Class::add_field(Field field) {
  check(positions_.emplace(field.name, fields_.size()).second, "{} declares '{}' twice", name, field.name);
  fields_.push_back(std::move(field));
}

std::optional<size_t> Class::find_field(std::string_view field_name) const {
  // Most names differ in length, which is quicker to test than their order.
  constexpr size_t kMostSearchedInTurn = 24;
  if (fields_.size() <= kMostSearchedInTurn) {
    const auto field = std::ranges::find(fields_, field_name, &Field::name);
    return field == fields_.end() ? std::nullopt : std::optional(field - fields_.begin());
  }
  const auto found = positions_.find(field_name);
  return found == positions_.end() ? std::nullopt : std::optional(found->second);
}

const Function* Class::find_method(std::string_view method_name) const {
  for (const Function* method : methods) {
    if (method->signature().name == method_name) return method;
  }
  return nullptr;
}

}  // namespace rush::ir
