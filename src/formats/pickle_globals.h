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

// A tensor subclass that wraps other tensors is read as a dict of its attributes, and so is any object among those.
// There a pickle may name anything, since the name is only kept as a string.

/// The function whose name starts such a subclass.
constexpr std::string_view kRebuildWrapper = "torch._utils._rebuild_wrapper_subclass";
/// The keys under which the dicts have the name of their class, and the arguments that an object was made from.
constexpr std::string_view kClassKey = "__class__";
constexpr std::string_view kArgumentsKey = "__args__";
/// Whether the value is the dict of a tensor subclass.
bool is_subclass(const Value& value);

/// Throws the UnsupportedError for a name that isn't on the list.
[[noreturn]] void refuse_global(std::string_view name);

}  // namespace rush::io
