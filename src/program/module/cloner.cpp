#include "program/module/cloner.h"

#include "base/check.h"
#include "base/watchdog.h"
#include "core/storage.h"
#include "program/module/access.h"
#include "program/module/modes.h"

namespace rush::nn {

Value Cloner::clone(const Value& value) {
  constexpr int kDeepest = 1000;
  if (value.identity() == nullptr) return value;
  if (const auto known = copies_.find(value.identity()); known != copies_.end()) return known->second.second;
  check(++depth_ < kDeepest, "the module is nested more than {} deep", kDeepest);
  check_stack();
  Value copy = value.is_tensor()   ? remember(value, clone_tensor(value.tensor()))
               : value.is_object() ? clone_object(value)
                                   : clone_container(value);
  --depth_;
  return copy;
}

Value Cloner::remember(const Value& original, Value copy) {
  if (original.is_tensor()) storages_.emplace(original.tensor().storage().get(), copy.tensor().storage());
  copies_[original.identity()] = {original, copy};
  return copy;
}

Tensor Cloner::clone_tensor(const Tensor& tensor) {
  const Storage& source = *tensor.storage();
  if (parameters_ == Parameters::Shared && source.role() == Storage::Role::Parameter) return tensor;
  std::shared_ptr<Storage>& storage = storages_[&source];
  if (!storage) storage = source.clone();
  Tensor copy(storage, tensor.type(), tensor.offset());
  if (tensor.requires_grad() && tensor.is_leaf()) copy.requires_grad_();
  return copy;
}

Value Cloner::clone_object(const Value& value) {
  const auto* source = dynamic_cast<const Module*>(value.object().get());
  if (source == nullptr) return value;
  const Use use(*source, source->is_module() ? Reach::Tree : Reach::Own);
  const std::shared_ptr<Module> module = source->copy();
  Value copy = remember(value, std::shared_ptr<Object>(module));
  for (const Member& member : module->members()) member.set(clone(member.get()));
  return copy;
}

Value Cloner::clone_container(const Value& value) {
  if (value.is_dict()) {
    std::vector<Dict::Entry> entries = value.dict().entries();
    for (Dict::Entry& entry : entries) entry = {clone(entry.first), clone(entry.second)};
    return remember(value, Value(Dict(std::move(entries))).declare(value.declared_type()));
  }
  return remember(value, value.map_items([&](const Value& item) { return clone(item); }));
}

Ref<> Module::clone() const {
  record_other_modes(*this);
  return as_module(Cloner(Cloner::Parameters::Copied).clone(as_value(self())))->self();
}

}  // namespace rush::nn
