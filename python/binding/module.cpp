#include "binding/module.h"

#include "binding/from_python.h"
#include "binding/to_python.h"
#include "rushlight/base/error.h"

namespace rush::python {
namespace {

using namespace nb::literals;

/// `rushlight.Method`.
struct BoundMethod {
  ScriptModule module;
  Method method;
  const Signature* signature;

  static BoundMethod of(const ScriptModule& module, std::string_view name) {
    return without_gil([&] {
      const Method method = module.method(name);
      return BoundMethod{module, method, &method.signature()};
    });
  }
};

/// An instance of the class of that name in `rushlight._records`.
nb::object record(const char* kind, std::initializer_list<Value> fields) {
  return imports().records.attr(kind)(*to_python(Tuple(fields)));
}

nb::object call_method(const BoundMethod& self, const nb::args& args, const nb::kwargs& kwargs) {
  const Arguments arguments = from_python(args, kwargs, *self.signature);
  return to_python(without_gil([&] { return self.method.call(arguments); }), &self.module);
}

nb::object call_module(Module& self, const nb::args& args, const nb::kwargs& kwargs) {
  if (self.forward == nullptr) self.forward = BoundMethod::of(self.script, "forward").signature;
  const Arguments arguments = from_python(args, kwargs, *self.forward);
  return to_python(without_gil([&] { return self.script.call(arguments); }), &self.script);
}

void compile(const BoundMethod& self, const nb::args& args, const nb::kwargs& kwargs) {
  const Arguments example = from_python(args, kwargs, *self.signature);
  without_gil([&] { self.method.compile(example); });
}

nb::object profile(const BoundMethod& self, const nb::args& args, const nb::kwargs& kwargs) {
  const Arguments example = from_python(args, kwargs, *self.signature);
  const Profile result = without_gil([&] { return self.method.profile(example); });
  nb::list steps, plans;
  for (const Profile::Step& s : result.steps) {
    const Value plan = s.plan < 0 ? Value() : Value(s.plan);
    steps.append(record("Step", {s.operation, s.module, s.result, plan, s.runs, s.seconds, s.flops}));
  }
  for (const Profile::Plan& p : result.plans) {
    plans.append(record("Plan", {p.begins, p.ends, p.reason, p.runs, p.arena_bytes}));
  }
  return imports().records.attr("Profile")(steps, plans);
}

/// Python's `hasattr` and `copy` expect an AttributeError.
template <typename Read>
Value read_attribute(const Read& read) {
  try {
    return without_gil(read);
  } catch (const Error& error) {
    raise_error("NoSuchAttributeError", error.what());
  }
}

nb::object get_attribute(nb::pointer_and_handle<Module> self, const nb::str& name) {
  const ScriptModule& module = self.p->script;
  const std::string path = from_str(name);
  if (!module.has_method(path)) return to_python(read_attribute([&] { return module.attr(path); }), &module);
  // Methods never change, and one that is found in the instance's dict costs a fraction of one that comes here.
  nb::object method = nb::cast(BoundMethod::of(module, path));
  self.h.attr("__dict__")[name] = method;
  return method;
}

void set_attribute(const Module& self, const nb::str& name, nb::handle object) {
  const std::string path = from_str(name);
  read_attribute([&] { return self.script.attr(path); });
  const Value value = copy_from_python(object);
  without_gil([&] { self.script.set_attr(path, value); });
}

nb::list to_pairs(const ScriptModule::Named<Tensor>& named) {
  nb::list pairs;
  for (const auto& [name, tensor] : named) pairs.append(to_python(Tuple{name, tensor}));
  return pairs;
}

nb::list named_children(const Module& self) {
  nb::list pairs;
  for (auto& [name, child] : self.script.named_children()) {
    pairs.append(nb::make_tuple(to_str(name), Module{std::move(child)}));
  }
  return pairs;
}

nb::list missing_operators(const Module& self) {
  nb::list missing;
  for (const MissingOperator& entry : without_gil([&] { return self.script.missing_operators(); })) {
    missing.append(record("MissingOperator", {entry.name, entry.locations}));
  }
  return missing;
}

nb::dict extra_files(const Module& self) {
  nb::dict files;
  for (const auto& [name, bytes] : self.script.extra_files()) {
    files[to_str(name)] = nb::bytes(bytes.data(), bytes.size());
  }
  return files;
}

nb::object list_names(nb::pointer_and_handle<Module> self) {
  const ScriptModule& module = self.p->script;
  const nb::object own = nb::module_::import_("builtins").attr("dir")(self.h.type());
  return own + to_python(module.method_names()) + to_python(module.attribute_names());
}

/// Makes a function of a method into a function of a module, by way of its `forward`.
template <auto function>
auto on_forward(const Module& self, const nb::args& args, const nb::kwargs& kwargs) {
  return function(BoundMethod::of(self.script, "forward"), args, kwargs);
}

constexpr const char* kCompileDoc = "Compiles for arguments like these ahead of the first call. Changes no state.";
constexpr const char* kProfileDoc = "Times each step of a call with these arguments. Changes no state.";

}  // namespace

void bind_module(nb::module_& extension) {
  nb::class_<BoundMethod>(extension, "Method", nb::is_final(), "A method of a model, bound to its module.")
      .def("__call__", call_method)
      .def("compile", compile, kCompileDoc)
      .def("profile", profile, kProfileDoc)
      .def_prop_ro("signature", [](const BoundMethod& self) { return to_str(to_string(*self.signature)); })
      .def_prop_ro("example_inputs", [](const BoundMethod& self) { return to_python(self.method.example_inputs()); })
      .def("__repr__", [](const BoundMethod& self) {
        return to_str("<method " + self.module.class_name() + "." + to_string(*self.signature) + ">");
      });

  nb::class_<Module>(extension, "Module", nb::dynamic_attr(), nb::is_final(), nb::is_weak_referenceable(),
                     "A loaded model or one of its submodules, with the model's methods and attributes as its own.")
      .def("__call__", call_module)
      .def("compile", on_forward<compile>, kCompileDoc)
      .def("profile", on_forward<profile>, kProfileDoc)
      .def("__getattr__", get_attribute)
      .def("__setattr__", set_attribute, "name"_a, "value"_a.none())
      .def("__getitem__",
           [](const Module& self, const nb::str& path) {
             const std::string name = from_str(path);
             if (self.script.has_method(name)) return nb::cast(BoundMethod::of(self.script, name));
             return to_python(without_gil([&] { return self.script.attr(name); }), &self.script);
           })
      .def("__setitem__", set_attribute, "path"_a, "value"_a.none())
      .def("__dir__", list_names)
      .def("method_names", [](const Module& self) { return to_python(self.script.method_names()); })
      .def("named_children", named_children)
      .def(
          "named_parameters",
          [](const Module& self, bool recurse) { return to_pairs(self.script.named_parameters(recurse)); },
          "recurse"_a = true)
      .def(
          "named_buffers",
          [](const Module& self, bool recurse) { return to_pairs(self.script.named_buffers(recurse)); },
          "recurse"_a = true)
      .def("missing_operators", missing_operators, "The operators that its code may reach and that Rushlight lacks.")
      .def_prop_ro("extra_files", extra_files, "The extra files that were saved with the model, by name.")
      .def_prop_ro("threads", [](const Module& self) { return self.script.threads(); })
      .def("__repr__",
           [](const Module& self) { return to_str("<rushlight.Module " + self.script.class_name() + ">"); });

  nb::class_<ObjectHandle>(extension, "Object", nb::is_final(), "An instance of a class that a model defines.")
      .def("__getattr__",
           [](const ObjectHandle& self, const nb::str& name) {
             return to_python(read_attribute([&, path = from_str(name)] { return self.object->attr(path); }));
           })
      .def("__dir__", [](const ObjectHandle& self) { return to_python(self.object->attribute_names()); })
      .def("__repr__", [](const ObjectHandle& self) { return to_str(repr(Value(self.object))); });
}

}  // namespace rush::python
