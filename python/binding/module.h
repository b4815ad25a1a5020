#pragma once

#include "binding/runtime.h"
#include "rushlight/jit/script_module.h"

namespace rush::python {

/// `rushlight.Module`.
struct Module {
  nn::Ref<> ref;

  const void* identity() const { return ref.get(); }
};

/// The one Python object for a module, of the Python class that it was made as.
nb::object wrap_module(const nn::Ref<>& module);
/// Finishes `__init__`: makes `self` the object for a new module.
void adopt_module(nb::handle self, nn::Ref<> module);

/// Defines `rushlight.Module`, which `bind_script_methods` adds to.
void bind_module(nb::module_& extension);
/// Defines `Method` and `Object`, and what only loaded, traced and scripted modules have.
void bind_script_methods(nb::module_& extension, nb::class_<Module>& modules);

/// The method of a loaded, traced or scripted module, or a null object if there is none.
nb::object find_method(const nn::Ref<>& module, std::string_view name);

}  // namespace rush::python
