#pragma once

#include "base/function_ref.h"
#include "rushlight/core/type.h"

namespace rush {

bool same_type(const Type& a, const Type& b);

/// A type that the values of both have: one of them, an Optional, a container of the common items, or else Any.
Type common_type(const Type& a, const Type& b);

/// The type that TorchScript would give a value. A container of mixed items holds Any, and an empty one tensors.
/// `type_of_object` is asked about each object in it.
Type type_of(const Value& value, FunctionRef<Type(const Value&)> type_of_object);
Type type_of(const Value& value);

/// Whether Any occurs in the type, at any depth.
bool holds_any(const Type& type);

}  // namespace rush
