// What `rushlight.autograd` is built on: hooks, custom functions and `data`.

#include "rushlight/autograd/autograd.h"

#include "binding/classes.h"
#include "binding/from_python.h"
#include "binding/gil.h"
#include "binding/to_python.h"

namespace rush::python {
namespace {

/// None is an undefined tensor.
Tensor optional_tensor(nb::handle object) { return nn::Unbox<Tensor>::from(from_python(object)); }

std::vector<Tensor> optional_tensors(nb::handle sequence) {
  std::vector<Tensor> tensors;
  for (const nb::handle item : sequence) tensors.push_back(optional_tensor(item));
  return tensors;
}

nb::object remover_for(autograd::RemoveHook remove) {
  return nb::cpp_function([remove = std::move(remove)] { remove(); });
}

nb::object add_gradient_hook(const Tensor& x, nb::handle hook) {
  return remover_for(autograd::register_hook(x, [held = Held(hook)](const Tensor& gradient) {
    const WithGil gil;
    return optional_tensor(call_with_gil(*held, nb::make_tuple(to_python(gradient))));
  }));
}

nb::object add_post_accumulate_hook(const Tensor& leaf, nb::handle hook) {
  return remover_for(autograd::register_post_accumulate_grad_hook(leaf, [held = Held(hook)] {
    const WithGil gil;
    call_with_gil(*held, nb::tuple());
  }));
}

/// The keywords are the fields of a CustomCall. Its `backward` takes the gradients and the saved tensors.
nb::object record_custom_call(const nb::kwargs& given) {
  autograd::CustomCall call{
      .name = from_str(given["name"]),
      .inputs = optional_tensors(given["inputs"]),
      .outputs = optional_tensors(given["outputs"]),
      .backward =
          [held = Held(given["backward"])](const std::vector<Tensor>& gradients, const std::vector<Tensor>& saved,
                                           const std::vector<bool>& /*wanted*/) {
            const WithGil gil;
            return optional_tensors(call_with_gil(*held, nb::make_tuple(to_python(gradients), to_python(saved))));
          },
      .saved = optional_tensors(given["saved"]),
      .dirty = optional_tensors(given["dirty"]),
      .non_differentiable = optional_tensors(given["non_differentiable"]),
      .materialize_grads = nb::cast<bool>(given["materialize_grads"])};
  return to_python(without_gil([&] { return autograd::record(std::move(call)); }));
}

void backward_to_inputs(nb::handle outputs, nb::handle inputs, nb::handle gradients, bool retain, bool create) {
  without_gil([roots = optional_tensors(outputs), targets = optional_tensors(inputs),
               options = autograd::Options{optional_tensors(gradients), retain, create}] {
    autograd::backward(roots, targets, options);
  });
}

}  // namespace

void bind_autograd(nb::module_& extension) {
  extension.def("register_hook", add_gradient_hook);
  extension.def("register_post_accumulate_grad_hook", add_post_accumulate_hook);
  extension.def("record_custom_call", record_custom_call);
  extension.def("backward_to_inputs", backward_to_inputs);
  extension.def("set_data",
                [](const Tensor& x, const Tensor& value) { without_gil([&] { autograd::set_data(x, value); }); });
}

}  // namespace rush::python
