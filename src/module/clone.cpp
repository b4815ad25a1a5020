#include <algorithm>
#include <unordered_map>

#include "base/check.h"
#include "core/storage.h"
#include "rushlight/module/module.h"

namespace rush::nn {

/// Copies all that a module leads to, and each thing once.
class Cloner {
 public:
  Value clone(const Value& value) {
    constexpr int kDeepest = 1000;
    if (value.identity() == nullptr) return value;
    if (const auto known = copies_.find(value.identity()); known != copies_.end()) return known->second.second;
    check(++depth_ < kDeepest, "the module is nested more than {} deep", kDeepest);
    Value copy = value.is_tensor()   ? remember(value, clone_tensor(value.tensor()))
                 : value.is_object() ? clone_object(value)
                                     : clone_container(value);
    --depth_;
    return copy;
  }

 private:
  /// The original is held so that its address isn't used again.
  Value remember(const Value& original, Value copy) {
    copies_[original.identity()] = {original, copy};
    return copy;
  }

  Tensor clone_tensor(const Tensor& tensor) {
    const Storage& source = *tensor.storage();
    std::shared_ptr<Storage>& storage = storages_[&source];
    if (!storage) {
      storage = Storage::allocate(source.size());
      std::copy_n(source.data(), source.size(), storage->data());
      if (source.is_weight()) storage->hold_as(source.role());
    }
    Tensor copy(storage, tensor.type(), tensor.offset());
    if (tensor.requires_grad() && tensor.is_leaf()) copy.requires_grad_();
    return copy;
  }

  Value clone_object(const Value& value) {
    const auto* source = dynamic_cast<const Module*>(value.object().get());
    if (source == nullptr) return value;
    const std::shared_ptr<Module> module = source->copy();
    Value copy = remember(value, std::shared_ptr<Object>(module));
    for (const Member& member : module->members()) member.set(clone(member.get()));
    return copy;
  }

  Value clone_container(const Value& value) {
    if (value.is_dict()) {
      std::vector<Dict::Entry> entries = value.dict().entries();
      for (Dict::Entry& entry : entries) entry = {clone(entry.first), clone(entry.second)};
      return remember(value, Dict(std::move(entries)));
    }
    std::vector<Value> items = value.items();
    for (Value& item : items) item = clone(item);
    return remember(value,
                    value.is_list() ? Value(List(std::move(items))) : Tuple(std::move(items), value.tuple().names()));
  }

  std::unordered_map<const void*, std::pair<Value, Value>> copies_;
  std::unordered_map<const Storage*, std::shared_ptr<Storage>> storages_;
  int depth_ = 0;
};

Ref<> Module::clone() const { return as_module(Cloner().clone(as_value(self())))->self(); }

}  // namespace rush::nn
