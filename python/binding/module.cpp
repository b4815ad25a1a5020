#include "binding/module.h"

#include "binding/from_python.h"
#include "binding/identities.h"
#include "binding/module_cycles.h"
#include "binding/parameters.h"
#include "binding/subclass.h"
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

/// Runs `work(module)` without the GIL, on a copy of the handle, as the search for cycles requires.
auto with_module(const Module& self, const auto& work) {
  const nn::Ref<> module = self.ref;
  return without_gil([&] { return work(*module); });
}

/// The type's own slot. Going through a bound `__call__` would add a twentieth to the call of a small model.
PyObject* call_module(PyObject* callee, PyObject* args, PyObject* given_kwargs) try {
  if (!nb::inst_ready(callee)) throw nb::type_error("a module can't be called before its super().__init__()");
  const Module& self = *nb::inst_ptr<Module>(callee);
  const nb::kwargs kwargs = given_kwargs != nullptr ? nb::borrow<nb::kwargs>(given_kwargs) : nb::kwargs();
  const Arguments arguments = arguments_for(self, nb::borrow<nb::args>(args), kwargs);
  const DirectCall call(arguments, args, kwargs);
  return call.result(with_module(self, [&](nn::Module& module) { return module.call(arguments); })).release().ptr();
} catch (...) {
  return raise_current_exception();
}

nb::object run_forward(const Module& self, const nb::args& args, const nb::kwargs& kwargs) {
  const Arguments arguments = arguments_for(self, args, kwargs);
  const DirectCall call(arguments, args, kwargs);
  return call.result(with_module(self, [&](nn::Module& module) { return module.call_base(arguments); }));
}

std::optional<nn::Member::Role> role_of(const nn::Module& module, std::string_view name) {
  for (const nn::Member& member : module.members()) {
    if (member.name == name) return member.role;
  }
  return std::nullopt;
}

/// The object for what lies at a dotted path, marked if that is a parameter.
nb::object marked_if_parameter(nb::object found, const nn::Module& root, const std::string& path) {
  if (!nb::isinstance<Tensor>(found)) return found;
  const Tensor& tensor = *nb::inst_ptr<Tensor>(found);
  if (is_parameter(found)) return wrap_parameter(tensor);  // It stays one if it is frozen later.
  if (!tensor.requires_grad() && !nn::Parameter::backs(tensor)) return found;
  const size_t dot = path.rfind('.');
  const nn::Module* owner = dot == path.npos ? &root : nn::as_module(root.attr(path.substr(0, dot)));
  const bool is_one = owner != nullptr && role_of(*owner, path.substr(dot + 1)) == nn::Member::Role::Parameter;
  return is_one ? wrap_parameter(tensor) : found;
}

nb::object attribute_or_property(const Module& self, const std::string& path) {
  try {
    return attribute_of(*self.ref, path);
  } catch (const nb::python_error&) {
    const std::optional<Value> computed = with_module(self, [&](nn::Module& module) { return module.property(path); });
    if (!computed) throw;
    return to_python(*computed);
  }
}

nb::object get_attribute(nb::handle object, const nb::str& name) {
  const std::string path = from_str(name);
  if (!nb::inst_ready(object)) raise_error("NoSuchAttributeError", "'" + path + "' is read before super().__init__()");
  const Self self{&nb::cast<Module&>(object), object};
  nb::object method = find_method(self.p->ref, path);
  if (!method.is_valid()) return marked_if_parameter(attribute_or_property(*self.p, path), *self.p->ref, path);
  // A method that is found in the instance's dict costs a fraction of one that comes here.
  self.h.attr("__dict__")[name] = method;
  return method;
}

/// A model keeps what it is given, so it gets copies of arrays. Tensors of its own kind are tied, as in PyTorch.
Value value_to_keep(nb::handle object) { return is_parameter(object) ? from_python(object) : copy_from_python(object); }

/// A dotted path, or the position of a child.
std::string member_named(const nn::Module& module, nb::handle key) {
  if (!PyLong_Check(key.ptr())) return from_str(nb::cast<nb::str>(key));
  const nn::Named<nn::Ref<>> children = module.named_children();
  const auto position = nb::cast<int64_t>(key);
  const int64_t count = std::ssize(children);
  if (position < -count || position >= count) throw nb::index_error("the module has no child at that position");
  return children[position < 0 ? position + count : position].first;
}

/// As in PyTorch, what is assigned to a module that Python made decides which kind of member it becomes.
void set_open_attribute(Self self, const std::string& name, nb::handle object) {
  using Role = nn::Member::Role;
  nn::Module& module = *self.p->ref;
  const nb::dict attributes(self.h.attr("__dict__"));
  const std::optional<Role> role = role_of(module, name);
  if (nb::isinstance<Module>(object)) {
    if (role == Role::Buffer || role == Role::Parameter) module.unregister(name);
    module.register_module(name, nb::cast<const Module&>(object).ref);
  } else if (is_parameter(object) && (!role || role == Role::Buffer)) {
    if (role) module.unregister(name);
    const Tensor& tensor = *nb::inst_ptr<Tensor>(object);
    module.register_parameter(name, {tensor, tensor.requires_grad()});
  } else if (role == Role::Buffer && nb::isinstance<Tensor>(object)) {
    module.set_attr(name, from_python(object));
  } else if (name == "training" || (role && !(role == Role::Child && object.is_none()))) {
    module.set_attr(name, value_to_keep(object));
  } else if (name == "__dict__") {  // The C++ module holds the same dict.
    const nb::object entries = object.attr("copy")();
    attributes.attr("clear")();
    attributes.attr("update")(entries);
    return note_python_attribute(self.h, "forward");
  } else {
    if (role) module.unregister(name);
    if (PyObject_GenericSetAttr(self.h.ptr(), to_str(name).ptr(), object.ptr()) != 0) throw nb::python_error();
    return note_python_attribute(self.h, name);
  }
  attributes.attr("pop")(to_str(name), nb::none());
}

void set_attribute(nb::handle owner, nb::handle name, nb::handle object) {
  if (!nb::inst_ready(owner)) {
    if (nb::isinstance<Module>(object) || is_parameter(object))
      raise_error("NoSuchAttributeError", "a module or a parameter can't be assigned before super().__init__()");
    if (PyObject_GenericSetAttr(owner.ptr(), name.ptr(), object.ptr()) != 0) throw nb::python_error();
    return;
  }
  const Self self{&nb::cast<Module&>(owner), owner};
  nn::Module& module = *self.p->ref;
  const std::string path = member_named(module, name);
  const bool is_open = !ScriptModule::of(self.p->ref);
  if (is_open && path.find('.') == path.npos) return set_open_attribute(self, path, object);
  if (nb::isinstance<Module>(object)) {
    module.replace_module(path, nb::cast<const Module&>(object).ref);
  } else {
    attribute_of(module, path);
    module.set_attr(path, value_to_keep(object));
  }
}

template <typename T>
nb::list to_pairs(const nn::Named<T>& named, const auto& wrap) {
  nb::list pairs;
  for (const auto& [name, item] : named) pairs.append(nb::make_tuple(to_str(name), wrap(item)));
  return pairs;
}

/// The module's own members that have a role, by name. Absent ones are None.
nb::dict members_with_role(const Module& self, int role) {
  nn::Named<Value> members;
  for (const nn::Member& member : self.ref->members()) {
    if (member.role == static_cast<nn::Member::Role>(role)) members.emplace_back(member.name, member.get());
  }
  nb::dict found;
  for (const auto& [name, value] : members) {
    const bool is_one = value.is_tensor() && static_cast<nn::Member::Role>(role) == nn::Member::Role::Parameter;
    found[to_str(name)] = is_one ? wrap_parameter(value.tensor()) : to_python(value);
  }
  return found;
}

nb::object list_names(Self self) {
  const nb::object own = nb::module_::import_("builtins").attr("object").attr("__dir__")(self.h);
  const std::optional<ScriptModule> script = ScriptModule::of(self.p->ref);
  return own + to_python(script ? script->method_names() : std::vector<std::string>()) +
         to_python(self.p->ref->attribute_names());
}

void bind_tree(nb::class_<Module>& modules) {
  modules.def("_core_members", members_with_role)
      .def("_core_named_children", [](const Module& self) { return to_pairs(self.ref->named_children(), wrap_module); })
      .def("_core_has_member",
           [](const Module& self, const nb::str& name) {
             return self.ref->has_attr(from_str(name)) || find_method(self.ref, from_str(name)).is_valid();
           })
      .def("_core_is_from_python", [](const Module& self) { return python_parts(*self.ref).first.is_valid(); })
      .def("_core_is_compiled", [](const Module& self) { return ScriptModule::of(self.ref).has_value(); })
      .def("_core_named_modules", [](const Module& self) { return to_pairs(self.ref->named_modules(), wrap_module); })
      .def("_core_named_parameters",
           [](const Module& self, bool recurse) {
             return to_pairs(self.ref->named_parameters(recurse), wrap_parameter);
           })
      .def("_core_named_buffers",
           [](const Module& self, bool recurse) { return to_pairs(self.ref->named_buffers(recurse), to_python); })
      .def("_core_get_submodule",
           [](const Module& self, const nb::str& path) { return wrap_module(self.ref->get_submodule(from_str(path))); })
      .def(
          "replace_module",
          [](const Module& self, const nb::str& path, const Module& module) {
            return wrap_module(self.ref->replace_module(from_str(path), module.ref));
          },
          "path"_a, "module"_a, "Puts a module of any type in the place of the one at a dotted path, and returns it.")
      .def("_core_register_module",
           [](const Module& self, const nb::str& name, const Module& module) {
             return wrap_module(self.ref->register_module(from_str(name), module.ref));
           })
      .def(
          "_core_register_parameter",
          [](const Module& self, const nb::str& name, nb::handle given) {
            const Tensor tensor = nn::Unbox<Tensor>::from(value_to_keep(given));
            self.ref->register_parameter(from_str(name), {tensor, !is_parameter(given) || tensor.requires_grad()});
          },
          "name"_a, "param"_a.none())
      .def(
          "_core_register_buffer",
          [](const Module& self, const nb::str& name, nb::handle given) {
            self.ref->register_buffer(
                from_str(name),
                nn::Unbox<Tensor>::from(nb::isinstance<Tensor>(given) ? from_python(given) : copy_from_python(given)));
          },
          "name"_a, "tensor"_a.none())
      .def("_unregister", [](const Module& self, const nb::str& name) { self.ref->unregister(from_str(name)); })
      .def("_core_note_attribute",
           [](nb::handle self, const nb::str& name) { note_python_attribute(self, from_str(name)); })
      .def("clone", [](const Module& self) { return wrap_module(with_module(self, std::mem_fn(&nn::Module::clone))); });
}

void bind_state(nb::class_<Module>& modules) {
  modules.def("_core_train", [](const Module& self, bool mode) { self.ref->train(mode); })
      .def("_core_require_grad", [](const Module& self, bool on) { self.ref->requires_grad_(on); })
      .def("_move", [](const Module& self, const nb::str& name) { to(self.ref, Device{from_str(name)}); })
      .def("_convert", [](const Module& self, nb::handle dtype) { self.ref->to(to_dtype(dtype)); })
      .def("_core_zero_grad", [](const Module& self) { self.ref->zero_grad(); })
      .def("_core_state_dict", [](const Module& self) { return to_python(self.ref->state_dict()); })
      .def("_load_state_dict",
           [](const Module& self, nb::handle source, bool strict) {
             const auto keys = with_module(self, [&, given = from_python(source)](nn::Module& module) {
               return module.load_state_dict(given, strict);
             });
             return to_python(Tuple{keys.missing_keys, keys.unexpected_keys});
           })
      .def("_save", [](const Module& self, const nb::bytes& path, const nb::dict& extra_files) {
        std::map<std::string, std::string> files;
        for (const auto [name, contents] : extra_files)
          files[from_str(name)] = from_bytes(nb::cast<nb::bytes>(contents));
        with_module(self, [&, file = from_bytes(path)](nn::Module& module) { module.save(file, files); });
      });
}

/// `rushlight._core.HookHandle`.
struct PythonHook {
  nn::HookHandle handle;
  std::weak_ptr<HookFunction> function;

  void remove() const {
    if (const std::shared_ptr<HookFunction> held = function.lock()) held->holder = nullptr;
    handle.remove();
  }
};

PythonHook add_hook(const Module& self, const nb::callable& hook, bool is_before) {
  const std::shared_ptr<HookFunction> function = hold_hook(*self.ref, hook);
  const auto call = [function](nn::Module& module, const auto&... values) {
    const WithGil gil;
    return call_python(nb::object((*function->in_list)[0]), Arguments::of(nn::as_value(module.self()), values...));
  };
  return {is_before ? self.ref->register_forward_pre_hook(call) : self.ref->register_forward_hook(call), function};
}

}  // namespace

void bind_module(nb::module_& extension) {
  static const PyType_Slot kSlots[] = {{Py_tp_call, reinterpret_cast<void*>(call_module)}, {0, nullptr}};
  nb::class_<Module> modules(extension, "Module", nb::dynamic_attr(), nb::is_weak_referenceable(),
                             nb::type_slots(kSlots),
                             "Any module: loaded, traced, scripted, built in, or a subclass with a `forward`.");
  Identities<Module>::watch(modules);
  show_references_to_collector(modules);
  // Its `__init__` is written in Python, where nanobind's shortcut for calling a class doesn't look.
  reinterpret_cast<PyTypeObject*>(modules.ptr())->tp_vectorcall = nullptr;
  nb::class_<PythonHook>(extension, "HookHandle", nb::is_final()).def("remove", &PythonHook::remove);
  modules.def("_forward", run_forward)
      .def("_core_add_hook", add_hook)
      .def("__getattr__", get_attribute)
      .def("__setattr__", set_attribute, "name"_a, "value"_a.none())
      .def("__getitem__",
           [](const Module& self, nb::handle key) {
             const std::string path = member_named(*self.ref, key);
             nb::object method = find_method(self.ref, path);
             return method.is_valid() ? method : marked_if_parameter(to_python(self.ref->attr(path)), *self.ref, path);
           })
      .def("__setitem__", set_attribute, "path"_a, "value"_a.none())
      .def("__dir__", list_names)
      .def("_core_extra_repr", [](const Module& self) { return to_str(self.ref->extra_repr()); })
      .def("_core_code", [](const Module& self) { return to_str(self.ref->code()); })
      .def("_core_type_name", [](const Module& self) { return to_str(self.ref->type_name()); })
      .def("_core_repr", [](const Module& self) { return to_str(to_string(*self.ref)); });
  bind_tree(modules);
  bind_state(modules);
  bind_script_methods(extension, modules);
}

}  // namespace rush::python
