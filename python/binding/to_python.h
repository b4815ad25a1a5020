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

/// Any other Python object, on its way through code that only passes it on.
class ForeignObject final : public Object {
 public:
  explicit ForeignObject(nb::handle object) : object(object), name_(from_str(nb::inst_name(object))) {}

  const std::string& class_name() const override { return name_; }
  std::vector<std::string> attribute_names() const override { return {}; }
  Value attr(std::string_view /*name*/) const override { throw Error("only Python can look into a " + name_); }

  Held object;

 private:
  std::string name_;
};

/// The Python object for a value.
nb::object to_python(const Value& value);

/// An object's attribute. A missing one raises the AttributeError that Python's `hasattr` and `copy` expect.
nb::object attribute_of(const Object& object, const std::string& name);

/// Calls a Python function. The caller holds the GIL.
Value call_python(nb::handle function, const Arguments& arguments);

/// An operator for each Python function of a dict whose keys are schemas.
std::vector<CustomOperator> custom_operators(const nb::dict& functions);

}  // namespace rush::python
