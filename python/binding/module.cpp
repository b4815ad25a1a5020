#include "binding/module.h"

#include "binding/from_python.h"
#include "binding/identities.h"
#include "binding/tensor.h"
#include "binding/to_python.h"
#include "rushlight/jit/devices.h"
#include "rushlight/module/extension.h"

namespace rush::python {
namespace {

using namespace nb::literals;
using Self = nb::pointer_and_handle<Module>;

Arguments arguments_for(const Module& self, const nb::args& args, const nb::kwargs& kwargs) {
  const std::optional<ScriptModule> script = ScriptModule::of(self.ref);
  return script ? from_python(args, kwargs, script->method("forward").signature()) : any_from_python(args, kwargs);
}

/// The type's own slot. Going through a bound `__call__` would add a twentieth to the call of a small model.
PyObject* call_module(PyObject* callee, PyObject* args, PyObject* kwargs) try {
  if (!nb::inst_ready(callee)) throw nb::type_error("a module can't be called before its super().__init__()");
  const Module& self = *nb::inst_ptr<Module>(callee);
  const Arguments arguments = arguments_for(self, nb::borrow<nb::args>(args),
                                            kwargs != nullptr ? nb::borrow<nb::kwargs>(kwargs) : nb::kwargs());
  return to_python(without_gil([&] { return self.ref.call(arguments); })).release().ptr();
} catch (...) {
  return raise_current_exception();
}

nb::object run_forward(const Module& self, const nb::args& args, const nb::kwargs& kwargs) {
  const Arguments arguments = arguments_for(self, args, kwargs);
  return to_python(without_gil([&] { return self.ref->call_base(arguments); }));
}

nb::object get_attribute(Self self, const nb::str& name) {
  const std::string path = from_str(name);
  nb::object method = find_method(self.p->ref, path);
  if (!method.is_valid()) return attribute_of(*self.p->ref, path);
  // A method that is found in the instance's dict costs a fraction of one that comes here.
  self.h.attr("__dict__")[name] = method;
  return method;
}

/// A model keeps what it is given, so it gets copies of arrays. Tensors of its own kind are tied, as in PyTorch.
Value value_to_keep(nb::handle object) {
  const bool is_parameter = nb::isinstance<Tensor>(object) && nn::Parameter::backs(*nb::inst_ptr<Tensor>(object));
  return is_parameter ? from_python(object) : copy_from_python(object);
}

/// A dotted path, or the position of a child.
std::string member_named(const nn::Module& module, nb::handle key) {
  if (!PyLong_Check(key.ptr())) return from_str(nb::cast<nb::str>(key));
  const nn::Named<nn::Ref<>> children = module.named_children();
  const auto position = nb::cast<int64_t>(key);
  const int64_t count = std::ssize(children);
  if (position < -count || position >= count) throw nb::index_error("the module has no child at that position");
  return children[position < 0 ? position + count : position].first;
}

void set_attribute(Self self, nb::handle name, nb::handle object) {
  nn::Module& module = *self.p->ref;
  const std::string path = member_named(module, name);
  const bool is_open = !ScriptModule::of(self.p->ref);
  if (nb::isinstance<Module>(object) && !module.has_attr(path) && path.find('.') == path.npos && is_open) {
    module.register_module(path, nb::cast<const Module&>(object).ref);
  } else if (nb::isinstance<Module>(object)) {
    module.replace_module(path, nb::cast<const Module&>(object).ref);
  } else if (module.has_attr(path) || !is_open) {
    attribute_of(module, path);
    module.set_attr(path, value_to_keep(object));
  } else if (nb::isinstance<Tensor>(object) && nn::Parameter::backs(*nb::inst_ptr<Tensor>(object))) {
    const Tensor& tensor = *nb::inst_ptr<Tensor>(object);
    module.register_parameter(path, {tensor, tensor.requires_grad()});
  } else {
    if (PyObject_GenericSetAttr(self.h.ptr(), name.ptr(), object.ptr()) != 0) throw nb::python_error();
    return;
  }
  if (is_open) self.h.attr("__dict__").attr("pop")(name, nb::none());
}

template <typename T>
nb::list to_pairs(const nn::Named<T>& named) {
  nb::list pairs;
  for (const auto& [name, item] : named) {
    if constexpr (std::is_same_v<T, Tensor>) {
      pairs.append(nb::make_tuple(to_str(name), to_python(item)));
    } else {
      pairs.append(nb::make_tuple(to_str(name), wrap_module(item)));
    }
  }
  return pairs;
}

nb::object list_names(Self self) {
  const nb::object own = nb::module_::import_("builtins").attr("object").attr("__dir__")(self.h);
  const std::optional<ScriptModule> script = ScriptModule::of(self.p->ref);
  return own + to_python(script ? script->method_names() : std::vector<std::string>()) +
         to_python(self.p->ref->attribute_names());
}

void bind_tree(nb::class_<Module>& modules) {
  modules.def("named_children", [](const Module& self) { return to_pairs(self.ref->named_children()); })
      .def("named_modules", [](const Module& self) { return to_pairs(self.ref->named_modules()); })
      .def(
          "named_parameters",
          [](const Module& self, bool recurse) { return to_pairs(self.ref->named_parameters(recurse)); },
          "recurse"_a = true)
      .def(
          "named_buffers", [](const Module& self, bool recurse) { return to_pairs(self.ref->named_buffers(recurse)); },
          "recurse"_a = true)
      .def("get_submodule",
           [](const Module& self, const nb::str& path) { return wrap_module(self.ref->get_submodule(from_str(path))); })
      .def(
          "replace_module",
          [](const Module& self, const nb::str& path, const Module& module) {
            return wrap_module(self.ref->replace_module(from_str(path), module.ref));
          },
          "path"_a, "module"_a, "Puts a module of any type in the place of the one at a dotted path, and returns it.")
      .def("register_module",
           [](const Module& self, const nb::str& name, const Module& module) {
             return wrap_module(self.ref->register_module(from_str(name), module.ref));
           })
      .def(
          "register_parameter",
          [](const Module& self, const nb::str& name, nb::handle given) {
            const Tensor tensor = nn::Unbox<Tensor>::from(value_to_keep(given));
            self.ref->register_parameter(
                from_str(name), {tensor, !tensor.defined() || !nn::Parameter::backs(tensor) || tensor.requires_grad()});
          },
          "name"_a, "param"_a.none())
      .def(
          "register_buffer",
          [](const Module& self, const nb::str& name, nb::handle given) {
            self.ref->register_buffer(
                from_str(name),
                nn::Unbox<Tensor>::from(nb::isinstance<Tensor>(given) ? from_python(given) : copy_from_python(given)));
          },
          "name"_a, "tensor"_a.none())
      .def("_unregister", [](const Module& self, const nb::str& name) { self.ref->unregister(from_str(name)); })
      .def("clone", [](const Module& self) { return wrap_module(without_gil([&] { return self.ref->clone(); })); });
}

void bind_state(nb::class_<Module>& modules) {
  modules
      .def(
          "train", [](Self self, bool mode) { return self.p->ref->train(mode), nb::borrow(self.h); }, "mode"_a = true)
      .def(
          "requires_grad_", [](Self self, bool on) { return self.p->ref->requires_grad_(on), nb::borrow(self.h); },
          "requires_grad"_a = true)
      .def("_move", [](const Module& self, const nb::str& name) { to(self.ref, Device{from_str(name)}); })
      .def("_convert", [](const Module& self, nb::handle dtype) { self.ref->to(to_dtype(dtype)); })
      .def("zero_grad", [](const Module& self) { self.ref->zero_grad(); })
      .def("state_dict", [](const Module& self) { return to_python(self.ref->state_dict()); })
      .def("_load_state_dict",
           [](const Module& self, nb::handle source, bool strict) {
             const auto keys =
                 without_gil([&, given = from_python(source)] { return self.ref->load_state_dict(given, strict); });
             return to_python(Tuple{keys.missing_keys, keys.unexpected_keys});
           })
      .def("_save", [](const Module& self, const nb::bytes& path, const nb::dict& extra_files) {
        std::map<std::string, std::string> files;
        for (const auto [name, contents] : extra_files)
          files[from_str(name)] = from_bytes(nb::cast<nb::bytes>(contents));
        without_gil([&, file = from_bytes(path)] { self.ref->save(file, files); });
      });
}

void bind_hooks(nb::module_& extension, nb::class_<Module>& modules) {
  nb::class_<nn::HookHandle>(extension, "HookHandle", nb::is_final()).def("remove", &nn::HookHandle::remove);
  const auto calling = [](const nb::callable& hook) {
    return [held = Held(hook)](nn::Module& module, const auto&... values) {
      const WithGil gil;
      return call_python(*held, Arguments::of(nn::as_value(module.self()), values...));
    };
  };
  modules
      .def("register_forward_pre_hook",
           [=](const Module& self, const nb::callable& hook) {
             return self.ref->register_forward_pre_hook(calling(hook));
           })
      .def("register_forward_hook", [=](const Module& self, const nb::callable& hook) {
        return self.ref->register_forward_hook(calling(hook));
      });
}

}  // namespace

void bind_module(nb::module_& extension) {
  static const PyType_Slot kSlots[] = {{Py_tp_call, reinterpret_cast<void*>(call_module)}, {0, nullptr}};
  nb::class_<Module> modules(extension, "Module", nb::dynamic_attr(), nb::is_weak_referenceable(),
                             nb::type_slots(kSlots),
                             "Any module: loaded, traced, scripted, built in, or a subclass with a `forward`.");
  Identities<Module>::watch(modules);
  modules.def("_forward", run_forward)
      .def("__getattr__", get_attribute)
      .def("__setattr__", set_attribute, "name"_a, "value"_a.none())
      .def("__getitem__",
           [](const Module& self, nb::handle key) {
             const std::string path = member_named(*self.ref, key);
             nb::object method = find_method(self.ref, path);
             return method.is_valid() ? method : to_python(self.ref->attr(path));
           })
      .def("__setitem__", set_attribute, "path"_a, "value"_a.none())
      .def("__dir__", list_names)
      .def("__repr__", [](const Module& self) { return to_str(to_string(*self.ref)); });
  bind_tree(modules);
  bind_state(modules);
  bind_hooks(extension, modules);
  bind_script_methods(extension, modules);
}

}  // namespace rush::python
