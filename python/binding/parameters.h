#pragma once

#include "binding/runtime.h"
#include "rushlight/core/tensor.h"

// Which of Python's tensors are parameters. The library knows only whose memory a tensor has, and so can't tell a
// frozen parameter from what `detach` gives. So the Python object is marked when a module or `nn.Parameter` gives it.

namespace rush::python {

/// Must follow the definition of the class of tensors.
void watch_parameters(nb::handle type);

/// The Python object of a parameter, marked as one.
nb::object wrap_parameter(const Tensor& parameter);

bool is_parameter(nb::handle object);

}  // namespace rush::python
