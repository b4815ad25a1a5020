// Gradient modes, backward passes, hooks and custom functions.

#include "crossing.h"
#include "rushlight/autograd/autograd.h"
#include "rushlight/libtorch/autograd.h"

namespace rush::libtorch {
namespace {

thread_local bool in_inference_mode = false;

std::vector<Tensor> wrapped(const std::vector<rush::Tensor>& tensors) { return {tensors.begin(), tensors.end()}; }

std::vector<rush::Tensor> own_defined(TensorList tensors) {
  for (const Tensor& tensor : tensors) own(tensor);
  return own(tensors);
}

}  // namespace

bool GradMode::is_enabled() { return is_grad_enabled(); }
void GradMode::set_enabled(bool enabled) { set_grad_enabled(enabled); }

InferenceMode::InferenceMode(bool enabled)
    : gradients_(!enabled), was_enabled_(std::exchange(in_inference_mode, enabled)) {}
InferenceMode::~InferenceMode() { in_inference_mode = was_enabled_; }
bool InferenceMode::is_enabled() { return in_inference_mode; }

bool Tensor::requires_grad() const { return defined() && rushlight().requires_grad(); }

const Tensor& Tensor::requires_grad_(bool required) const {
  guarded([&] { own(*this).requires_grad_(required); });
  return *this;
}

Tensor Tensor::grad() const { return defined() ? Tensor(rushlight().grad()) : Tensor(); }
detail::Gradient Tensor::mutable_grad() const { return detail::Gradient(*this); }

void detail::Gradient::operator=(const Tensor& gradient) && {
  guarded([&] { own(owner_).set_grad(gradient.rushlight()); });
}

void detail::clear_gradient(const Tensor& parameter, bool set_to_none) {
  if (parameter.grad().defined()) parameter.mutable_grad() = set_to_none ? Tensor() : parameter.grad().detach().zero_();
}

void Tensor::backward(const Tensor& gradient, std::optional<bool> retain_graph, bool create_graph,
                      std::optional<TensorList> inputs) const {
  TORCH_CHECK(!inputs || !inputs->empty(), "the list of inputs to backward() is empty");
  autograd::backward({*this}, {gradient}, retain_graph, create_graph, inputs.value_or(TensorList()).vec());
}

void Tensor::add_hook(const std::function<Tensor(const Tensor&)>& hook) const {
  const auto own_hook = [hook](const rush::Tensor& gradient) { return hook(Tensor(gradient)).rushlight(); };
  guarded([&] { rush::autograd::register_hook(own(*this), own_hook); });
}

Tensor Tensor::data() const {
  return guarded([&] { return Tensor(rush::autograd::data(own(*this))); });
}

void Tensor::set_data(const Tensor& other) const {
  guarded([&] { rush::autograd::set_data(own(*this), own(other)); });
}

namespace autograd {

variable_list grad(const variable_list& outputs, const variable_list& inputs, const variable_list& grad_outputs,
                   std::optional<bool> retain_graph, bool create_graph, bool allow_unused) {
  const rush::autograd::Options options{own(grad_outputs), retain_graph, create_graph, allow_unused};
  return guarded([&] { return wrapped(rush::autograd::grad(own_defined(outputs), own_defined(inputs), options)); });
}

void backward(const variable_list& tensors, const variable_list& grad_tensors, std::optional<bool> retain_graph,
              bool create_graph, const variable_list& inputs) {
  const rush::autograd::Options options{own(grad_tensors), retain_graph, create_graph};
  guarded([&] { rush::autograd::backward(own_defined(tensors), own_defined(inputs), options); });
}

variable_list AutogradContext::record(const std::shared_ptr<AutogradContext>& context, const variable_list& inputs,
                                      const variable_list& outputs, Backward backward) {
  std::vector<bool> is_tensor;
  for (const Tensor& input : inputs) is_tensor.push_back(input.defined());
  const auto formula = [=](const auto& gradients, const auto& saved, const std::vector<bool>& wanted) {
    // The tape keeps the saved tensors. If the context did, an output among them would keep itself alive.
    context->saved_ = wrapped(saved);
    context->wanted_.clear();
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (is_tensor[i]) context->wanted_.push_back(wanted[i]);
    }
    const variable_list results = backward(context.get(), wrapped(gradients));
    context->saved_.clear();
    return own(results);
  };
  const auto taken = [](variable_list& tensors) { return own(std::exchange(tensors, {})); };
  return guarded([&] {
    return wrapped(rush::autograd::record({.name = "a custom function",
                                           .inputs = own(inputs),
                                           .outputs = own(outputs),
                                           .backward = formula,
                                           .saved = taken(context->saved_),
                                           .dirty = taken(context->dirty_),
                                           .non_differentiable = taken(context->non_differentiable_),
                                           .materialize_grads = context->materializes_}));
  });
}

}  // namespace autograd
}  // namespace rush::libtorch
