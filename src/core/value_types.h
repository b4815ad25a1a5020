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

/// Gives `made` the type of the list or dict that it was made from, unless its own items show that as well.
Value typed_like(const Value& source, Value made);
/// Declares the type that the items of a list or a dict show, before an edit removes the last of them.
void remember_type(const Value& container);

}  // namespace rush
