#include "rushlight/module/fields.h"

#include <algorithm>

#include "base/check.h"
#include "core/storage.h"
#include "rushlight/module/module.h"

namespace rush::nn {

Parameter::Parameter(const Tensor& tensor, bool requires_grad)
    : Tensor(tensor.defined() && !tensor.is_leaf() ? tensor.detach() : tensor) {
  if (!defined()) return;
  requires_grad_(requires_grad);
  storage()->hold_as(Storage::Role::Parameter);
}

bool Parameter::backs(const Tensor& tensor) { return tensor.storage()->role() == Storage::Role::Parameter; }

Value Member::get() const {
  return std::visit(
      []<typename T>(const T* held) -> Value {
        if constexpr (std::is_same_v<T, Ref<>>) {
          return as_value(*held);
        } else {
          return *held;
        }
      },
      place);
}

bool Member::holds(const Value& value) const {
  if (Dims* const* sizes = std::get_if<Dims*>(&place)) {
    return std::ranges::equal(**sizes, value.items(), {}, {}, &Value::to_int);
  }
  if (std::string* const* text = std::get_if<std::string*>(&place)) return **text == value.string();
  const Value held = get();
  return held.kind() == value.kind() && held.identity() == value.identity() &&
         (held.identity() != nullptr || equal(held, value));
}

void Member::set(const Value& value) const {
  std::visit(
      [&]<typename T>(T* held) {
        if constexpr (std::is_same_v<T, Ref<>>) {
          const Module* module = as_module(value);
          if (module == nullptr && !value.is_none()) fail("expected a module, but got {}", describe(value));
          *held = module != nullptr ? module->self() : Ref<>();
        } else {
          *held = Unbox<T>::from(value);
        }
      },
      place);
}

}  // namespace rush::nn
