// Modules whose class is written in Python. The C++ module owns the class and the `__dict__`, and the Python object is
// made again whenever it is needed, so neither keeps the other alive in a circle.

#include "binding/from_python.h"
#include "binding/identities.h"
#include "binding/module.h"
#include "binding/to_python.h"
#include "rushlight/module/extension.h"

namespace rush::python {
namespace {

class Subclass final : public nn::Extension {
 public:
  Subclass(nb::handle type, nb::handle attributes) : type_(type), attributes_(attributes) {
    const nb::tuple facts(nb::module_::import_("rushlight._modules").attr("describe")(type));
    name_ = from_str(facts[0]);
    overrides_ = nb::cast<bool>(facts[1]);
    arity_ = {nb::cast<size_t>(facts[2]), facts[3].is_none() ? nn::Arity::kAny : nb::cast<size_t>(facts[3])};
  }

  const std::string& class_name() const override { return name_; }
  bool overrides_forward() const override { return overrides_; }
  nn::Arity arity() const override { return arity_; }

  Value forward(nn::Module& module, const Arguments& arguments) override {
    const WithGil gil;
    return call_python(wrap_module(module.self()).attr("forward"), arguments);
  }

  std::shared_ptr<Extension> copy() const override {
    const WithGil gil;
    return std::make_shared<Subclass>(*type_, nb::object((*attributes_).attr("copy")()));
  }

  nb::object make_object(const nn::Ref<>& module) const {
    nb::object object = nb::inst_alloc(*type_);
    new (nb::inst_ptr<Module>(object)) Module{module};
    nb::inst_mark_ready(object);
    if (PyObject_GenericSetDict(object.ptr(), (*attributes_).ptr(), nullptr) != 0) throw nb::python_error();
    Identities<Module>::adopt(object);
    return object;
  }

 private:
  Held type_;
  Held attributes_;
  std::string name_;
  bool overrides_;
  nn::Arity arity_;
};

}  // namespace

nb::object wrap_module(const nn::Ref<>& module) {
  if (!module) return nb::none();
  const auto* subclass = dynamic_cast<const Subclass*>(module->extension().get());
  if (subclass == nullptr) return Identities<Module>::wrap({module});
  nb::object known = Identities<Module>::find(module.get());
  return known.is_valid() ? known : subclass->make_object(module);
}

void adopt_module(nb::handle self, nn::Ref<> module) {
  if (nb::inst_ready(self)) throw Error("the module's __init__ has already run");
  module->extend(std::make_shared<Subclass>(self.type(), nb::steal(PyObject_GenericGetDict(self.ptr(), nullptr))));
  new (nb::inst_ptr<Module>(self)) Module{std::move(module)};
  nb::inst_mark_ready(self);
  Identities<Module>::adopt(self);
}

}  // namespace rush::python
