#pragma once

#include "program/source/library.h"
#include "rushlight/core/type.h"

namespace rush::scripting {

/// The type that an annotation spells.
Type resolve_type(Library& library, const Expr& annotation);

/// The type that a class, an interface, a named tuple or an enum defines.
Type defined_type(const Definition& definition);

/// Gives a value what only its declared type knows: a pickle keeps no named tuple's names, and a default of 1 may
/// stand for a float. Lists and dicts are changed in place, so that they stay shared.
Value as_declared(const Value& value, const Type& type);

}  // namespace rush::scripting
