#include "program/ir/weights.h"

#include <unordered_set>
#include <vector>

#include "core/storage.h"
#include "program/ir/instance.h"

namespace rush::archive {

void hold_weights(const Value& value) {
  // A `__setstate__` can build any shape of graph, so this neither recurses nor visits anything twice.
  std::vector<const Value*> pending = {&value};
  std::unordered_set<const void*> seen;
  while (!pending.empty()) {
    const Value& next = *pending.back();
    pending.pop_back();
    if (next.is_tensor()) next.tensor().storage()->hold_as(Storage::Role::Buffer);
    if (next.is_tensor() || next.identity() == nullptr || !seen.insert(next.identity()).second) continue;

    if (const ir::Instance* instance = ir::Instance::find(next)) {
      for (size_t i = 0; i < instance->slots().size(); ++i) {
        const Value& slot = instance->slots()[i];
        const bool is_parameter = instance->cls()->fields()[i].role == ir::Field::Role::Parameter;
        if (is_parameter && slot.is_tensor()) slot.tensor().storage()->hold_as(Storage::Role::Parameter);
        pending.push_back(&slot);
      }
    } else if (next.is_dict()) {
      for (const auto& [key, item] : next.dict().entries()) pending.insert(pending.end(), {&key, &item});
    } else if (next.is_sequence()) {
      for (const Value& item : next.items()) pending.push_back(&item);
    }
  }
}

}  // namespace rush::archive
