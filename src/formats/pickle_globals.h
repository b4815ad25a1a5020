#pragma once

#include <optional>
#include <string_view>

#include "rushlight/core/value.h"

// The allow-list: all that a pickle may name, besides a model's own classes. Names are dotted, as in "torch.Size".

namespace rush::io {

/// Builds what Python would get from calling a global with a tuple of arguments.
using Constructor = Value (*)(const Value& arguments);

/// Null if `name` isn't a function or a class on the list.
Constructor constructor_named(std::string_view name);

/// The dtype that `name` is, or that it is the storage class of.
std::optional<DType> dtype_global(std::string_view name);

/// The class of the storages of a dtype, such as "torch.FloatStorage".
std::string_view storage_class(DType dtype);

/// Throws the UnsupportedError for a name that isn't on the list.
[[noreturn]] void refuse_global(std::string_view name);

}  // namespace rush::io
