// The C API's gradients.

#include "base/check.h"
#include "c_api/boundary.h"
#include "rushlight/autograd/autograd.h"
#include "rushlight/module/module.h"

using namespace rush;
using namespace rush::c_api;

namespace {

std::vector<Tensor> tensors_of(rush_value* const* items, size_t count) {
  std::vector<Tensor> tensors(count);
  for (size_t i = 0; i < count; ++i) tensors[i] = held(given(items)[i]).tensor();
  return tensors;
}

autograd::Options options_of(rush_value* const* output_gradients, size_t count, int flags) {
  check((flags & ~(RUSH_RETAIN_GRAPH | RUSH_CREATE_GRAPH | RUSH_ALLOW_UNUSED)) == 0,
        "the flags {} aren't made of RUSH_RETAIN_GRAPH, RUSH_CREATE_GRAPH and RUSH_ALLOW_UNUSED", flags);
  return {.gradients = tensors_of(output_gradients, output_gradients != nullptr ? count : 0),
          .retain_graph = (flags & (RUSH_RETAIN_GRAPH | RUSH_CREATE_GRAPH)) != 0,
          .create_graph = (flags & RUSH_CREATE_GRAPH) != 0,
          .allow_unused = (flags & RUSH_ALLOW_UNUSED) != 0};
}

}  // namespace

int rush_is_grad_enabled() { return is_grad_enabled() ? 1 : 0; }

int rush_set_grad_enabled(int enabled) {
  const int before = rush_is_grad_enabled();
  set_grad_enabled(enabled != 0);
  return before;
}

int rush_requires_grad(const rush_value* tensor) {
  return number([&] { return held(tensor).tensor().requires_grad() ? 1 : 0; });
}

int rush_set_requires_grad(const rush_value* model_or_tensor, int required) {
  return status([&] {
    if (nn::Module* module = nn::as_module(held(model_or_tensor))) {
      module->requires_grad_(required != 0);
    } else {
      held(model_or_tensor).tensor().requires_grad_(required != 0);
    }
  });
}

rush_value* rush_grad(const rush_value* tensor) {
  return make([&] { return held(tensor).tensor().grad(); });
}

int rush_zero_grad(const rush_value* model_or_tensor) {
  return status([&] {
    nn::Module* module = nn::as_module(held(model_or_tensor));
    module != nullptr ? module->zero_grad() : held(model_or_tensor).tensor().set_grad({});
  });
}

int rush_backward(rush_value* const* outputs, rush_value* const* output_gradients, size_t count, int flags) {
  return status(
      [&] { autograd::backward(tensors_of(outputs, count), {}, options_of(output_gradients, count, flags)); });
}

rush_value* rush_gradients(rush_value* const* outputs, rush_value* const* output_gradients, size_t count,
                           rush_value* const* inputs, size_t input_count, int flags) {
  return make([&] {
    return autograd::grad(tensors_of(outputs, count), tensors_of(inputs, input_count),
                          options_of(output_gradients, count, flags));
  });
}
