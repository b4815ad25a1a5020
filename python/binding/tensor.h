#pragma once

#include "binding/runtime.h"

namespace rush::python {

/// Defines `rushlight.Tensor`.
void bind_tensor(nb::module_& extension);

}  // namespace rush::python
