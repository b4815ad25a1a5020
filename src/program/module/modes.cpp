#include "program/module/modes.h"

#include <algorithm>

#include "base/check.h"
#include "base/context.h"
#include "core/format.h"
#include "core/packed.h"
#include "core/storage.h"
#include "core/tracer.h"
#include "program/module/access.h"
#include "rushlight/autograd/autograd.h"
#include "rushlight/module/extension.h"

namespace rush::nn {
namespace {

void convert_in_place(const Tensor& tensor, DType dtype, Storage::Role role) {
  if (!is_floating(tensor.dtype()) || tensor.dtype() == dtype) return;
  const Tensor gradient = tensor.grad();
  const Tensor converted = tensor.dense_copy(dtype);
  converted.storage()->hold_as(role);
  converted.storage()->move_to(tensor.storage()->device());
  if (tensor.is_leaf() && context().tracer == nullptr) {
    autograd::set_data(tensor, converted);  // It keeps the hooks.
  } else {
    tensor.rebind(converted);
  }
  if (gradient.defined()) tensor.set_grad(gradient.dense_copy(dtype));
}

}  // namespace

bool read_mode(const Module& module, bool own) {
  auto* listener = dynamic_cast<ModeListener*>(context().tracer);
  return listener != nullptr ? listener->read_mode(module, own) : own;
}

bool tracer_takes_mode(const Module& module, bool mode) {
  auto* listener = dynamic_cast<ModeListener*>(context().tracer);
  return listener != nullptr && listener->takes_mode(module, mode);
}

void record_other_modes(const Module& root, std::optional<bool> wanted) {
  std::vector<std::shared_ptr<LazyModes>> traces;
  {
    const Use use(root);
    for (const auto& [path, module] : root.named_modules()) {
      auto trace = std::dynamic_pointer_cast<LazyModes>(module->extension());
      if (trace && module->is_training() != wanted) traces.push_back(std::move(trace));
    }
  }
  for (const std::shared_ptr<LazyModes>& trace : traces) trace->record_other_modes();
}

bool Module::is_training() const { return read_mode(*this, training_); }

Module& Module::train(bool mode) {
  record_other_modes(*this, mode);
  const Edit edit(*this, Reach::Tree);
  for (const auto& [path, module] : named_modules()) {
    if (module->is_training() != mode) {
      // What the code wrote to in one mode, such as running statistics, may be a constant in the other.
      for (const Tensor& buffer : module->buffers(/*recurse=*/false)) buffer.storage()->hold_as(Storage::Role::Buffer);
    }
    module->set_training(mode);
  }
  return *this;
}

void Module::set_training(bool mode) {
  if (!tracer_takes_mode(*this, mode) && std::exchange(training_, mode) != mode) touch();
}

Module& Module::requires_grad_(bool required) {
  const Edit edit(*this, Reach::Weights);
  for (const auto& [path, module] : required ? named_modules() : Named<Ref<>>()) {
    const auto is_quantized_layer = [](const Member& member) { return is_packed(member.get()); };
    check<UnsupportedError>(
        std::ranges::none_of(module->members(), is_quantized_layer),
        "'{}' is a quantized layer, which can't be trained. Leave it frozen, and train float layers after it", path);
  }
  for (const Tensor& parameter : parameters()) {
    if (is_floating(parameter.dtype()) || is_complex(parameter.dtype())) parameter.requires_grad_(required);
  }
  return *this;
}

void Module::zero_grad() {
  const Use use(*this);  // Calls don't look at gradients, so they may go on.
  for (const Tensor& parameter : parameters()) parameter.set_grad({});
}

Module& Module::to(DType dtype) {
  check(is_floating(dtype), "a module converts only to a floating-point dtype, not to {}", dtype);
  record_other_modes(*this);  // The examples won't fit the weights afterwards.
  const Edit edit(*this, Reach::Weights);
  for (const Tensor& parameter : parameters()) convert_in_place(parameter, dtype, Storage::Role::Parameter);
  for (const Tensor& buffer : buffers()) convert_in_place(buffer, dtype, Storage::Role::Buffer);
  return *this;
}

}  // namespace rush::nn
