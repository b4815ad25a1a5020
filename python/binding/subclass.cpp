// The C++ module owns the class and the `__dict__`, and the Python object is made again whenever it is needed, so
// neither keeps the other alive in a circle.

#include "binding/subclass.h"

#include <algorithm>
#include <atomic>
#include <set>

#include "binding/from_python.h"
#include "binding/identities.h"
#include "binding/to_python.h"
#include "rushlight/jit/trace.h"
#include "rushlight/module/extension.h"
#include "rushlight/nn/layer.h"

namespace rush::python {
namespace {

class Subclass final : public nn::Extension {
 public:
  Subclass(nb::handle type, nb::handle attributes) : type_(type), attributes_(attributes) {
    const nb::tuple facts(nb::module_::import_("rushlight._modules").attr("describe")(type, attributes));
    name_ = from_str(facts[0]);
    overrides_ = nb::cast<bool>(facts[1]);
    arity_ = {nb::cast<size_t>(facts[2]), facts[3].is_none() ? nn::Arity::kAny : nb::cast<size_t>(facts[3])};
  }

  static const Subclass* of(const nn::Module& module) {
    return dynamic_cast<const Subclass*>(module.extension().get());
  }

  const std::string& class_name() const override { return name_; }
  bool overrides_forward() const override { return overrides_; }
  nn::Arity arity() const override { return arity_; }

  Value forward(nn::Module& module, const Arguments& arguments) override {
    const WithGil gil;
    return DirectCall::run(nb::object(wrap_module(module.self()).attr("forward")), arguments);
  }

  std::shared_ptr<Extension> copy() const override {
    const WithGil gil;
    return std::make_shared<Subclass>(*type_, nb::object((*attributes_).attr("copy")()));
  }

  std::pair<nb::handle, nb::handle> parts() const { return {*type_, *attributes_}; }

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

/// A layer that Python declares. Its code is its `forward`, which Python translates anew when the layer has changed.
class DeclaredLayer final : public nn::detail::Coded {
 public:
  DeclaredLayer(nn::Named<Value> settings, bool has_forward)
      : settings_(std::move(settings)), has_forward_(has_forward) {}
  DeclaredLayer(const DeclaredLayer& other)
      : Coded(other), settings_(other.settings_), has_forward_(other.has_forward_) {}

  using Coded::touch;

  void fields(nn::Fields& f) override {
    for (auto& [name, value] : settings_) f(name, value);
  }
  bool has_method(std::string_view name) const override { return has_forward_ && Coded::has_method(name); }
  nn::Arity arity() const override { return extension()->arity(); }

  std::string code() const override {
    if (!has_forward_) return "pass";
    if (const uint64_t now = revision(); translated_at_ != now) {
      const WithGil gil;
      static auto* const kTexts = new std::set<std::string>();  // Never freed, so that readers need no lock.
      code_ = &*kTexts->insert(from_str(wrap_module(self()).attr("_translate")())).first;
      translated_at_ = now;
    }
    return *code_;
  }

  std::string extra_repr() const override {
    const WithGil gil;
    return from_str(wrap_module(self()).attr("extra_repr")());
  }

 private:
  std::shared_ptr<Module> copy() const override { return std::make_shared<DeclaredLayer>(*this); }

  std::optional<Value> call_without_code(const Arguments& arguments) override {
    const WithGil gil;
    return DirectCall::run(nb::object(wrap_module(self()).attr("_definition")), arguments);
  }

  void set_training(bool mode) override {
    const uint64_t before = changes();
    Coded::set_training(mode);
    mode_changes_ += changes() - before;
  }

  /// Those of the mode don't count, since the code reads that when it runs.
  uint64_t changes() const { return std::atomic_ref(const_cast<uint64_t&>(*version())).load() - mode_changes_; }

  /// Changes with the layer and with the layers that are its children, which is as far as its code looks.
  uint64_t revision() const {
    uint64_t sum = changes() << 32;
    for (const auto& [name, child] : named_children()) {
      if (const auto* layer = child.as<DeclaredLayer>()) sum += layer->changes();
    }
    return sum;
  }

  nn::Named<Value> settings_;
  bool has_forward_;
  std::atomic<uint64_t> mode_changes_ = 0;
  mutable std::atomic<const std::string*> code_ = nullptr;
  mutable std::atomic<uint64_t> translated_at_ = UINT64_MAX;
};

/// Whether it holds an array of another library, which a `forward` gets as a tensor. It has been converted, so it
/// doesn't contain itself.
bool holds_foreign_array(nb::handle object) {
  PyObject* const raw = object.ptr();
  if (nb::isinstance<Tensor>(object) || nb::isinstance<Module>(object) || object.is_none()) return false;
  if (PyList_Check(raw) || PyTuple_Check(raw)) {
    for (const nb::handle item : object) {
      if (holds_foreign_array(item)) return true;
    }
    return false;
  }
  if (PyDict_Check(raw)) return holds_foreign_array(nb::steal(PyDict_Values(raw)));
  if (!PyType_Check(raw) && nb::hasattr(object, "__dataclass_fields__"))
    return holds_foreign_array(imports().records.attr("as_named_tuple")(object));
  return nb::hasattr(object, "__dlpack__");
}

thread_local DirectCall* innermost_direct_call = nullptr;

}  // namespace

DirectCall::DirectCall(const Arguments& converted, nb::handle args, nb::handle kwargs)
    : converted_(converted), args_(args), kwargs_(kwargs), outer_(std::exchange(innermost_direct_call, this)) {}

DirectCall::~DirectCall() { innermost_direct_call = outer_; }

Value DirectCall::run(nb::handle forward, const Arguments& arguments) {
  DirectCall* const call = innermost_direct_call;
  if (call == nullptr || &call->converted_ != &arguments || tracing::is_active())
    return call_python(forward, arguments);
  auto value = arguments.values().begin();
  const auto passed = [&](nb::handle given) {
    const Value& converted = *value++;
    return holds_foreign_array(given) ? to_python(converted) : nb::borrow(given);
  };
  nb::list args;
  nb::dict kwargs;
  for (const nb::handle given : call->args_) args.append(passed(given));
  for (const auto [name, given] : nb::borrow<nb::dict>(call->kwargs_)) kwargs[name] = passed(given);
  const nb::object result = call_with_gil(forward, nb::tuple(args), kwargs);
  call->converted_result_ = any_from_python(result);
  if (!holds_foreign_array(result)) call->result_ = result;
  return call->converted_result_;
}

nb::object DirectCall::result(const Value& value) const {
  const bool is_own =
      result_.is_valid() && value.identity() != nullptr && value.identity() == converted_result_.identity();
  return is_own ? result_ : to_python(value);
}

nb::object wrap_module(const nn::Ref<>& module) {
  if (!module) return nb::none();
  const Subclass* subclass = Subclass::of(*module);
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

void start_layer(nb::handle self, const nb::dict& settings, bool has_forward) {
  nn::Named<Value> named;
  for (const auto [name, value] : settings) {
    try {
      named.emplace_back(from_str(name), copy_from_python(value));
    } catch (Error& error) {
      error.name_subject(from_str(name));
      throw;
    }
  }
  adopt_module(self, std::make_shared<DeclaredLayer>(std::move(named), has_forward));
}

void note_python_attribute(nb::handle self, std::string_view name) {
  const nn::Ref<>& module = nb::inst_ptr<Module>(self)->ref;
  const auto [type, attributes] = python_parts(*module);
  if (type.is_valid() && name == "forward") module->extend(std::make_shared<Subclass>(type, attributes));
  if (auto* layer = module.as<DeclaredLayer>()) layer->touch();
}

std::pair<nb::handle, nb::handle> python_parts(const nn::Module& module) {
  const Subclass* subclass = Subclass::of(module);
  return subclass != nullptr ? subclass->parts() : std::pair<nb::handle, nb::handle>();
}

}  // namespace rush::python
