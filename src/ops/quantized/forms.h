#pragma once

#include "ops/dispatch/operator.h"

namespace rush::ops {

/// What an ordinary operator does in place of its usual work, given a quantized tensor.
using QuantizedForm = Value (*)(const Operator& op, Args args);

/// The form that this call takes. Null if no argument is quantized, or for a composite that needs no form, such as a
/// view. Throws for a primitive that has none.
QuantizedForm quantized_form(const Operator& op, Args args);

}  // namespace rush::ops
