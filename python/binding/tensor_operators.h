#pragma once

#include "binding/runtime.h"
#include "rushlight/core/tensor.h"

namespace rush::python {

/// Gives `rushlight.Tensor` Python's arithmetic, comparisons and brackets.
void bind_tensor_operators(nb::class_<Tensor>& tensor);

/// Whether an object can stand beside a tensor in arithmetic: a number or an array.
bool is_operand(nb::handle object);

}  // namespace rush::python
