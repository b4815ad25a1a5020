#pragma once

#include <memory>
#include <string>
#include <vector>

#include "rushlight/core/value.h"

namespace rush {

/// A type as an annotation or an operator's schema declares it.
struct Type {
  enum class Kind : uint8_t {
    Any,
    None,
    Bool,
    Int,
    Float,
    Complex,
    Number,
    String,
    Device,
    Tensor,
    AnyTuple,  ///< A tuple of any length, as `isinstance(x, tuple)` asks.
    Optional,
    Union,
    Tuple,
    List,
    Dict,
    Future,     ///< Forked work runs at once, so a future is its result.
    Class,      ///< A module or another class.
    Interface,  ///< Any object.
    Enum,       ///< A member is the named tuple `(name, value)`.
  };

  Kind kind = Kind::Any;
  std::vector<Type> arguments;  ///< What stands between the brackets.
  /// The qualified name of a class, an interface, an enum or a named tuple, and the fields of the last two.
  std::shared_ptr<const TupleNames> names;
};

/// Whether `value` is of `type` as it stands, with no conversion.
bool is_instance(const Value& value, const Type& type);
/// TorchScript's `isinstance`, for which a list or a dict must also have been declared with that type, if with any.
bool is_declared_instance(const Value& value, const Type& type);
/// Whether the two are alike. `Any` in `pattern` stands for every type, and the members of unions aren't compared.
bool matches(const Type& type, const Type& pattern);

/// `type` if it is of that kind, or else the first such member of its Optional or Union, or null.
const Type* find_kind(const Type& type, Type::Kind kind);

/// The type as Python annotates it, such as "Dict[str, Tensor]".
std::string to_string(const Type& type);

}  // namespace rush
