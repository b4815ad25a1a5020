#pragma once

#include <string>

#include "program/ir/instance.h"

namespace rush::ir {

/// Moves the code of the submodule at `path` out of the methods of a flattened `owner`, and leaves calls in its place.
/// That works if each call takes one value and gives one, and nothing else uses the submodule's tensors. Otherwise it
/// changes nothing, and returns false. An owner that holds none of that code is left as it is.
bool outline(Instance& owner, const std::string& path);

}  // namespace rush::ir
