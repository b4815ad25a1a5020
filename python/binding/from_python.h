#pragma once

#include "binding/runtime.h"
#include "rushlight/core/signature.h"

namespace rush::python {

/// The value of a Python object. Its tensors share the memory of its arrays.
Value from_python(nb::handle object);
/// The same for what goes into a file, with errors that say so.
Value stored_from_python(nb::handle object);
/// The same with copies of the arrays, for a value that a model will keep.
Value copy_from_python(nb::handle object);

/// These two let any object through, as a `ForeignObject` if it has no other value.
Value any_from_python(nb::handle object);
Arguments any_from_python(const nb::args& args, const nb::kwargs& kwargs);

/// The arguments of a call. The declared types settle what Python leaves open: whether a NumPy scalar is a number or
/// a tensor, and which of the model's classes an enum or a named tuple stands for. A method, which declares its
/// parameters, also gets the `requires_grad` of torch tensors.
Arguments from_python(const nb::args& args, const nb::kwargs& kwargs, const Signature& signature);

}  // namespace rush::python
