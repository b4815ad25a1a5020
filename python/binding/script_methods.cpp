#include <algorithm>

#include "binding/from_python.h"
#include "binding/module.h"
#include "binding/to_python.h"

namespace rush::python {
namespace {

/// `rushlight.Method`.
struct BoundMethod {
  std::string owner;
  Method method;
};

ScriptModule as_script(const Module& self) {
  std::optional<ScriptModule> script = ScriptModule::of(self.ref);
  if (!script) throw Error("a " + self.ref->type_name() + " runs as it is written. Trace it to get a compiled module");
  return *std::move(script);
}

BoundMethod bind(const Module& self, std::string_view name) {
  return {self.ref->type_name(), as_script(self).method(name)};
}

nb::object call_method(const BoundMethod& self, const nb::args& args, const nb::kwargs& kwargs) {
  const Arguments arguments = from_python(args, kwargs, self.method.signature());
  return to_python(without_gil([&] { return self.method.call(arguments); }));
}

/// An instance of the class of that name in `rushlight._records`.
nb::object record(const char* kind, std::initializer_list<Value> fields) {
  return imports().records.attr(kind)(*to_python(Tuple(fields)));
}

void compile(const BoundMethod& self, const nb::args& args, const nb::kwargs& kwargs) {
  const Arguments example = from_python(args, kwargs, self.method.signature());
  without_gil([&] { self.method.compile(example); });
}

void compile_range(const BoundMethod& self, const nb::tuple& smallest, const nb::tuple& largest) {
  const auto example = [&](const nb::tuple& args) {
    return from_python(nb::borrow<nb::args>(args), nb::borrow<nb::kwargs>(nb::dict()), self.method.signature());
  };
  without_gil([&, low = example(smallest), high = example(largest)] { self.method.compile_range(low, high); });
}

nb::object profile(const BoundMethod& self, const nb::args& args, const nb::kwargs& kwargs) {
  const Arguments example = from_python(args, kwargs, self.method.signature());
  const Profile result = without_gil([&] { return self.method.profile(example); });
  nb::list steps, plans;
  for (const Profile::Step& s : result.steps) {
    const Value plan = s.plan < 0 ? Value() : Value(s.plan);
    const nb::object step = record("Step", {s.operation, s.module, s.result, plan, s.runs, s.seconds, s.flops});
    step.attr("bytes") = s.bytes;
    steps.append(step);
  }
  for (const Profile::Plan& p : result.plans) {
    plans.append(record("Plan", {p.begins, p.ends, p.reason, p.runs, p.arena_bytes}));
  }
  return imports().records.attr("Profile")(steps, plans);
}

nb::list missing_operators(const Module& self) {
  nb::list missing;
  for (const MissingOperator& entry : without_gil([&] { return as_script(self).missing_operators(); })) {
    missing.append(record("MissingOperator", {entry.name, entry.locations}));
  }
  return missing;
}

nb::dict extra_files(const Module& self) {
  nb::dict files;
  for (const auto& [name, bytes] : as_script(self).extra_files()) {
    files[to_str(name)] = nb::bytes(bytes.data(), bytes.size());
  }
  return files;
}

/// Makes a function of a method into a function of a module, by way of its `forward`.
template <auto function>
auto on_forward(const Module& self, const nb::args& args, const nb::kwargs& kwargs) {
  return function(bind(self, "forward"), args, kwargs);
}

constexpr const char* kCompileDoc = "Compiles for arguments like these ahead of the first call. Changes no state.";
constexpr const char* kRangeDoc = "Compiles for every size from one tuple of arguments to the other. Changes no state.";
constexpr const char* kProfileDoc = "Times each step of a call with these arguments. Changes no state.";

}  // namespace

nb::object find_method(const nn::Ref<>& module, std::string_view name) {
  const std::optional<ScriptModule> script = ScriptModule::of(module);
  if (!script || std::ranges::count(script->method_names(), name) == 0) return {};
  return nb::cast(bind({module}, name));
}

void bind_script_methods(nb::module_& extension, nb::class_<Module>& modules) {
  nb::class_<BoundMethod>(extension, "Method", nb::is_final(), "A method of a model, bound to its module.")
      .def("__call__", call_method)
      .def("compile", compile, kCompileDoc)
      .def("compile_range", compile_range, nb::arg("smallest"), nb::arg("largest"), kRangeDoc)
      .def("profile", profile, kProfileDoc)
      .def_prop_ro("signature", [](const BoundMethod& self) { return to_str(to_string(self.method.signature())); })
      .def_prop_ro("example_inputs", [](const BoundMethod& self) { return to_python(self.method.example_inputs()); })
      .def("__repr__", [](const BoundMethod& self) {
        return to_str("<method " + self.owner + "." + to_string(self.method.signature()) + ">");
      });

  modules.def("compile", on_forward<compile>, kCompileDoc)
      .def("profile", on_forward<profile>, kProfileDoc)
      .def(
          "add_example",
          [](const Module& self, const nb::args& args, const nb::kwargs& kwargs) {
            without_gil(
                [script = as_script(self), example = from_python(args, kwargs, {})] { script.add_path(example); });
          },
          "For a trace: records the path that these arguments take too, so that a saved file holds it.")
      .def(
          "stream", [](const Module& self) { return wrap_module(as_script(self).stream()); },
          "A module with the same parameters and a copy of the state, for another thread or another signal.")
      .def(
          "snapshot", [](const Module& self) { return to_python(as_script(self).snapshot()); },
          "A copy of the state: the buffers and attributes of this module and those below it, by dotted path.")
      .def(
          "restore", [](const Module& self, nb::handle snapshot) { as_script(self).restore(from_python(snapshot)); },
          "Goes back to a snapshot of this module or of one of its streams.")
      .def("method_names", [](const Module& self) { return to_python(as_script(self).method_names()); })
      .def("missing_operators", missing_operators, "The operators that its code may reach and that Rushlight lacks.")
      .def_prop_ro("extra_files", extra_files, "The extra files that were saved with the model, by name.")
      .def_prop_ro("threads", [](const Module& self) { return as_script(self).threads(); });

  nb::class_<ObjectHandle>(extension, "Object", nb::is_final(), "An instance of a class that a model defines.")
      .def("__getattr__",
           [](const ObjectHandle& self, const nb::str& name) { return attribute_of(*self.object, from_str(name)); })
      .def("__dir__", [](const ObjectHandle& self) { return to_python(self.object->attribute_names()); })
      .def("__repr__", [](const ObjectHandle& self) { return to_str(repr(Value(self.object))); });
}

}  // namespace rush::python
