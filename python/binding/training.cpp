#include <algorithm>
#include <map>

#include "binding/classes.h"
#include "binding/from_python.h"
#include "binding/identities.h"
#include "binding/module.h"
#include "binding/subclass.h"
#include "binding/tensordict_parts.h"
#include "binding/to_python.h"
#include "rushlight/nn/layers.h"
#include "rushlight/nn/merge_lora.h"
#include "rushlight/nn/optim.h"
#include "rushlight/nn/tensordict_module.h"

namespace rush {

template <>
struct nn::Unbox<nn::Ref<>> {
  static Ref<> from(const Value& v) {
    if (as_module(v) == nullptr) throw Error("expected a module, but got " + describe(v));
    return as_module(v)->self();
  }
};

template <>
struct nn::Unbox<NestedKey> {
  static NestedKey from(const Value& v) { return python::to_key(python::to_python(v)); }
};

}  // namespace rush

namespace rush::python {
namespace {

using namespace nb::literals;
using Maker = nn::Ref<> (*)(const Value& arguments);

template <typename Layer, typename... Parameters>
nn::Ref<> make_layer(const Value& arguments) {
  return std::apply([](const auto&... given) { return std::make_shared<Layer>(given...); },
                    nn::Unbox<std::tuple<Parameters...>>::from(arguments));
}

Maker maker_named(const std::string& name) {
  using namespace rush::nn;
  using Int = int64_t;
  static const std::map<std::string, Maker> kMakers = {
      {"Module", make_layer<nn::Module>},
      {"LoRA", make_layer<LoRA, Ref<>, Int, std::optional<double>>},
      {"TensorDictModule", make_layer<TensorDictModule, Ref<>, TensorDict::Keys, TensorDict::Keys>},
      {"TensorDictSequential", make_layer<TensorDictSequential, std::vector<Ref<>>>},
  };
  return kMakers.at(name);
}

nb::tuple tensordict_keys(const Module& self) {
  const auto both = [](const auto& module) {
    nb::list in, out;
    for (const NestedKey& key : module.in_keys) in.append(from_key(key));
    for (const NestedKey& key : module.out_keys) out.append(from_key(key));
    return nb::make_tuple(in, out);
  };
  const auto* single = self.ref.as<nn::TensorDictModule>();
  return single != nullptr ? both(*single) : both(*nn::Ref<nn::TensorDictSequential>(self.ref));
}

/// A list of tensors needn't become a value first.
std::vector<Tensor> tensors_in(nb::handle list) {
  std::vector<Tensor> tensors;
  for (const nb::handle item : list) {
    tensors.push_back(nb::isinstance<Tensor>(item) ? nb::cast<const Tensor&>(item)
                                                   : nn::Unbox<Tensor>::from(from_python(item)));
  }
  return tensors;
}

bool are_parameters_of(const Module& module, nb::handle list) {
  return std::ranges::equal(module.ref->parameters(), tensors_in(list), {}, &Tensor::identity, &Tensor::identity);
}

/// Python keeps the groups, and hands them over for each call as pairs of tensors and settings.
optim::Optimizer& with_groups(optim::Optimizer& optimizer, nb::handle groups) {
  optimizer.param_groups().clear();
  for (const nb::handle group : groups) optimizer.add_param_group({tensors_in(group[0]), from_python(group[1]).dict()});
  return optimizer;
}

void bind_optimizers(nb::module_& extension) {
  using optim::Optimizer;
  nb::class_<Optimizer>(extension, "Optimizer")
      .def("step", [](Optimizer& self,
                      nb::handle groups) { without_gil([&ready = with_groups(self, groups)] { ready.step(); }); })
      .def("state", [](Optimizer& self, const Tensor& parameter) { return to_python(self.state(parameter)); })
      .def("set_state", [](Optimizer& self, const Tensor& parameter, const nb::dict& state) {
        self.set_state(parameter, from_python(state).dict());
      });
  const std::vector<optim::Group> none;
  extension.def("sgd", [none]() -> Optimizer* { return new optim::SGD(none); })
      .def("adam", [none]() -> Optimizer* { return new optim::Adam(none); })
      .def("rmsprop", [none]() -> Optimizer* { return new optim::RMSprop(none); })
      .def("adagrad", [none]() -> Optimizer* { return new optim::Adagrad(none); })
      .def("are_parameters_of", are_parameters_of)
      .def("drop_gradients",
           [](nb::handle tensors) {
             for (const Tensor& x : tensors_in(tensors)) x.set_grad({});
           })
      .def("step_factor", optim::step_factor)
      .def("cosine_factor", optim::cosine_factor)
      .def("linear_factor", optim::linear_factor)
      .def("clip_grad_norm_", [](nb::handle tensors, double most,
                                 double type) { return optim::clip_grad_norm_(tensors_in(tensors), most, type); })
      .def("clip_grad_value_",
           [](nb::handle tensors, double bound) { optim::clip_grad_value_(tensors_in(tensors), bound); });
}

}  // namespace

void bind_training(nb::module_& extension) {
  extension
      .def("start_module",
           [](nb::handle self, const nb::str& name, const nb::args& args) {
             adopt_module(self, maker_named(from_str(name))(from_python(args)));
           })
      .def("start_layer", start_layer)
      .def("merge_lora",
           [](const Module& model) { return wrap_module(without_gil([&] { return nn::merge_lora(model.ref); })); })
      .def("tensordict_keys", tensordict_keys)
      .def("from_module",
           [](const Module& module) { return Identities<TensorDict>::wrap(nn::from_module(module.ref)); })
      .def("to_module", [](const TensorDict& tensors, const Module& module) {
        return Identities<TensorDict>::wrap(nn::to_module(tensors, module.ref));
      });
  bind_optimizers(extension);
}

}  // namespace rush::python
