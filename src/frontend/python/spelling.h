#pragma once

#include <string>
#include <string_view>

#include "program/source/spelling.h"
#include "rushlight/core/type.h"

// How names, types and plain values are written, such that both PyTorch and the Library read them.

namespace rush::scripting::staged {

/// `name` if that is an identifier, and otherwise one that stands for it.
std::string identifier(std::string_view name);
/// The same, but also unlike any temporary and any name that generated code uses.
std::string parameter_name(std::string_view name);

std::string spell(const Type& type);
/// None, a number, a string or a device.
std::string spell_scalar(const Value& value);
/// A list or a dict of the items that are spelled out in `items`, with its type unless that is evident.
std::string spell_container(const Type& type, std::string_view items);
/// `torch.add` for "aten::add".
std::string spell_operator(std::string_view name);

}  // namespace rush::scripting::staged
