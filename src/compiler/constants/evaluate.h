#pragma once

#include "ops/dispatch/operator.h"

namespace rush::compiler {

/// A constant with real elements, which may be shared and so must not be written to. A derived one is computed, unless
/// its contents are still held somewhere.
Tensor evaluate(const Tensor& constant);

/// Calls an operator that reads the values in its tensors. They must all be constants.
Value read_constants(const ops::Operator& op, ops::Args args);

/// The same elements on the host, under a storage that no other tensor has.
Tensor with_own_storage(const Tensor& x);

/// Lets go of the mapped pages of a weight that plans will read only in another form.
void drop_pages(const Tensor& constant);

}  // namespace rush::compiler
