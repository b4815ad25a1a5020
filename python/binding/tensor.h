#pragma once

#include "binding/runtime.h"
#include "rushlight/core/dtype.h"

namespace rush::python {

/// Defines `rushlight.Tensor`.
void bind_tensor(nb::module_& extension);

/// Whether the object is a `rushlight.dtype`.
bool is_dtype(nb::handle object);
/// The dtype that a name, or any library's dtype, stands for.
DType to_dtype(nb::handle object);

}  // namespace rush::python
