#pragma once

#include <deque>

#include "program/ir/instance.h"

namespace rush::archive {

/// PyTorch compiles a read of an attribute only if the module holds it, and a call of a getter only if the module has
/// that method. This gives the instance itself, or a copy whose code asks each submodule in the way that it takes. The
/// copy is fit only to be saved, while the `functions` live.
Value with_property_reads_fitted(const Value& saved, std::deque<ir::Function>& functions);

}  // namespace rush::archive
