#include "core/nested.h"

#include "base/watchdog.h"

namespace rush {

void for_each_tensor(const Value& value, FunctionRef<void(const Tensor&)> visit) {
  if (value.is_tensor()) return visit(value.tensor());
  if (value.identity() != nullptr) check_stack();
  if (value.is_dict()) {
    for (const auto& [key, item] : value.dict().entries()) {
      for_each_tensor(key, visit);
      for_each_tensor(item, visit);
    }
  } else if (value.is_sequence()) {
    for (const Value& item : value.items()) for_each_tensor(item, visit);
  }
}

Value map_tensors(const Value& value, FunctionRef<Tensor(const Tensor&)> replace) {
  if (value.is_tensor()) return replace(value.tensor());
  if (!value.is_container()) return value;
  check_stack();
  bool changed = false;
  const auto map = [&](const Value& item) {
    Value mapped = map_tensors(item, replace);
    changed = changed || mapped.identity() != item.identity();
    return mapped;
  };
  if (!value.is_dict()) {
    const Value mapped = value.map_items(map);
    return changed ? mapped : value;
  }
  std::vector<Dict::Entry> entries = value.dict().entries();
  for (Dict::Entry& entry : entries) entry = {map(entry.first), map(entry.second)};
  return changed ? Dict(std::move(entries)) : value;
}

}  // namespace rush
