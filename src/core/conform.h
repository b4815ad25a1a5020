#pragma once

#include <string>
#include <vector>

#include "rushlight/core/signature.h"

namespace rush {

/// A caller's value as `type`, converted as PyTorch converts what Python passes: an int to a float, a tuple to a list
/// or a named tuple, and the like. The error for any other value calls it `name`.
Value conform(const Value& value, const Type& type, const std::string& name);

/// `self`, followed by one conforming argument for each parameter of a method.
Values conform_arguments(Value self, const Signature& signature, const Arguments& arguments);

}  // namespace rush
