#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/value_types.h"

// How TorchScript's static types relate to each other.

namespace rush::scripting::staged {

inline const Type kAny = {Type::Kind::Any};
inline const Type kNone = {Type::Kind::None};
inline const Type kBool = {Type::Kind::Bool};
inline const Type kInt = {Type::Kind::Int};
inline const Type kFloat = {Type::Kind::Float};
inline const Type kComplex = {Type::Kind::Complex};
inline const Type kNumber = {Type::Kind::Number};
inline const Type kString = {Type::Kind::String};
inline const Type kDevice = {Type::Kind::Device};
inline const Type kTensor = {Type::Kind::Tensor};

inline Type list_of(Type item) { return {Type::Kind::List, {std::move(item)}}; }
inline Type dict_of(Type key, Type item) { return {Type::Kind::Dict, {std::move(key), std::move(item)}}; }

/// From bool to number.
inline bool is_numeric(const Type& type) { return type.kind >= Type::Kind::Bool && type.kind <= Type::Kind::Number; }
inline bool is_union(const Type& type) { return type.kind == Type::Kind::Optional || type.kind == Type::Kind::Union; }
bool is_hashable(const Type& type);

/// The types that a value of `type` may have: the members of a union, and otherwise the type itself.
std::vector<Type> alternatives(const Type& type);
/// The simplest type with these alternatives, of which there must be at least one.
Type union_of(std::span<const Type> types);
Type optional_of(const Type& type);
/// `type` itself unless it is a union with None.
Type without_none(const Type& type);

/// Whether every value of `given` is one of `wanted` as it stands.
bool accepts(const Type& wanted, const Type& given);
/// The type of something that may be either. As in TorchScript, None makes an optional but nothing makes a union.
std::optional<Type> unify(const Type& a, const Type& b);
/// That of a container's items, among which ints may stand for floats. It is Tensor if there are none.
std::optional<Type> unify_items(std::span<const Type> types);

}  // namespace rush::scripting::staged
