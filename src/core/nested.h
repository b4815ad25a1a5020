#pragma once

#include <span>

#include "base/function_ref.h"
#include "rushlight/core/value.h"

namespace rush {

/// Visits the tensors in a value, at any depth of containers.
void for_each_tensor(const Value& value, FunctionRef<void(const Tensor&)> visit);

/// `value` with its tensors replaced. A container in which nothing changes stays the same object.
Value map_tensors(const Value& value, FunctionRef<Tensor(const Tensor&)> replace);

inline List list_of(std::span<const Value> items) { return List(std::vector(items.begin(), items.end())); }

}  // namespace rush
