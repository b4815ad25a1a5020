#pragma once

#include <memory>

#include "binding/runtime.h"
#include "rushlight/core/object.h"
#include "rushlight/jit/script_module.h"

namespace rush::python {

/// How deeply containers may nest, in either direction, before conversion refuses rather than exhaust the stack.
constexpr int kDeepest = 200;

/// `rushlight.Object`: an instance of a class that a model defines.
struct ObjectHandle {
  std::shared_ptr<Object> object;
};

/// The Python object for a value. Given the `model` that it came from, its submodules become `rushlight.Module`s.
nb::object to_python(const Value& value, const ScriptModule* model = nullptr);

}  // namespace rush::python
