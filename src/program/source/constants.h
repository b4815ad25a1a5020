#pragma once

#include <optional>
#include <vector>

#include "program/source/library.h"

namespace rush::scripting {

/// The value of a literal, of `CONSTANTS.cN`, of an enum's member, or of a number as archives spell it, such as `-inf`
/// or `1.-2.j`. Nothing for any other expression.
std::optional<Value> atomic_constant(Library& library, const Expr& expr);

/// The value of a default or a class constant, which may also be a container or a device.
Value evaluate_constant(Library& library, const Expr& expr);

/// An enum's members, each the named tuple `(name, value)`.
std::vector<Value> enum_members(Library& library, const Definition& definition);

}  // namespace rush::scripting
