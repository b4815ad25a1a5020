#include "ir/instance.h"

#include "base/check.h"
#include "core/format.h"

namespace rush::ir {

Instance::Instance(std::shared_ptr<const Class> cls)
    : cls_(std::move(cls)), slots_(cls_->fields().size()), is_state_(slots_.size()) {}

Instance* Instance::find(const Value& value) {
  return value.is_object() ? dynamic_cast<Instance*>(value.object().get()) : nullptr;
}

Instance& Instance::of(const Value& value) {
  Instance* instance = find(value);
  if (instance == nullptr) fail("expected a module or an object, but got {}", describe(value));
  return *instance;
}

std::vector<std::string> Instance::attribute_names() const {
  std::vector<std::string> names;
  names.reserve(slots_.size() + cls_->constants.size());
  for (const Field& field : cls_->fields()) names.push_back(field.name);
  for (const auto& [name, value] : cls_->constants) names.push_back(name);
  return names;
}

const Value& Instance::attr(std::string_view name) const {
  const auto constant = cls_->constants.find(name);
  return constant != cls_->constants.end() ? constant->second : slots_[slot_of(name)];
}

size_t Instance::slot_of(std::string_view name) const {
  if (const std::optional<size_t> slot = cls_->find_field(name)) return *slot;
  check(!cls_->constants.contains(name), "'{}' is a constant of {}, and was compiled into its code", name,
        unqualified(cls_->name));
  fail("{} has no attribute '{}'. Its attributes are {}", unqualified(cls_->name), name, join(attribute_names()));
}

void Instance::set(size_t slot, Value value) {
  slots_[slot] = std::move(value);
  if (!is_state_[slot]) ++version_;
}

void Instance::mark_state(size_t slot) {
  if (is_state_[slot]) return;
  is_state_[slot] = true;
  ++version_;
}

}  // namespace rush::ir
