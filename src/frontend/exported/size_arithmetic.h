#pragma once

#include <optional>
#include <string_view>

#include "program/source/builder.h"

namespace rush::archive::exported {

/// Adds the nodes for arithmetic on sizes, by any name that a program has for it: a node's target such as
/// "_operator.floordiv", a guard's symbol such as "//", or SymPy's class such as "FloorDiv". Nothing if it is unknown.
std::optional<ir::Register> apply_to_numbers(scripting::Builder& builder, std::string_view function,
                                             const scripting::Registers& operands);

}  // namespace rush::archive::exported
