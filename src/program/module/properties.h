// A property is an attribute that a method computes. As in PyTorch's archives, the method of `weight` is called
// `__weight_getter`. Code may read the attribute or call the method, whichever of the two a module has. So a layer can
// be replaced by one that computes its weight, and the other way round.
#pragma once

#include <string>
#include <string_view>

#include "rushlight/module/module.h"

namespace rush::nn {

std::string getter_of(std::string_view attribute);

/// The attribute that a method is the getter of. Empty for any other method.
std::string_view attribute_of_getter(std::string_view method);

/// Whether the module computes the attribute, and doesn't hold it.
bool has_property(const Module& module, std::string_view name);

}  // namespace rush::nn
