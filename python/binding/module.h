#pragma once

#include "binding/runtime.h"
#include "rushlight/jit/script_module.h"

namespace rush::python {

/// `rushlight.Module`.
struct Module {
  ScriptModule script;
  const Signature* forward = nullptr;  ///< Looked up by the first call.
};

/// Defines `rushlight.Module`, `Method` and `Object`.
void bind_module(nb::module_& extension);

}  // namespace rush::python
