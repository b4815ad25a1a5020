#pragma once

#include "binding/runtime.h"
#include "rushlight/tensordict/tensordict.h"

namespace rush::python {

/// A string, or tuples of strings nested in any way.
NestedKey to_key(nb::handle key);
TensorDict::Keys to_keys(nb::handle keys);
nb::object from_key(const NestedKey& key);

}  // namespace rush::python
