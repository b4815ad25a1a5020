#include "ops/dispatch/derived.h"

#include "base/check.h"
#include "core/format.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/promotion.h"
#include "rushlight/ops/functions.h"

namespace rush::ops {
namespace {

void store(const Tensor& target, const Tensor& result) {
  check(can_cast(result.dtype(), target.dtype()), "the result is {}, but the tensor to store it in is {}",
        result.dtype(), target.dtype());
  check(result.sizes() == target.sizes(), "the result's shape {} isn't that of the tensor to store it in, {}",
        result.sizes(), target.sizes());
  copy_(target, result);
}

}  // namespace

Derivation derivation_of(std::string_view name) {
  std::string base(name);
  if (name.starts_with("aten::__i") && name.ends_with("__")) return {base.erase(8, 1), Derivation::Form::InPlace};
  if (name.ends_with("_")) return {base.erase(base.size() - 1), Derivation::Form::InPlace};
  if (name.ends_with("_copy")) return {base.erase(base.size() - 5), Derivation::Form::Copy};
  return {};
}

Value store_in_place(const Operator& op, const Tensor& self, const Tensor& result) {
  if (!op.is_view) {
    store(self, result);
  } else if (result.type() != self.type() || result.offset() != self.offset()) {
    call("rush::rebind", self, result);
  }
  return self;
}

Value store_out(std::span<const Value> destinations, const Value& results) {
  for (size_t i = 0; i < destinations.size(); ++i) {
    const Tensor& out = destinations[i].tensor();
    const Tensor& result = (destinations.size() == 1 ? results : results[i]).tensor();
    if (out.sizes() != result.sizes()) call("aten::resize_", out, result.sizes());
    store(out, result);
  }
  return destinations.size() == 1 ? destinations[0] : Tuple(std::vector(destinations.begin(), destinations.end()));
}

Value copy_of_views(const Value& views) {
  if (views.is_tensor()) return call("aten::clone", views, kw("memory_format", 0));
  std::vector<Value> copies;
  for (const Value& view : views.items()) copies.push_back(copy_of_views(view));
  return List(std::move(copies));
}

}  // namespace rush::ops
