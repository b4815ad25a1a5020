#pragma once

#include <span>
#include <string>

#include "frontend/exported/structure.h"
#include "program/source/builder.h"

// An exported graph is right only for inputs like those that it was exported for, so it starts by checking them. The
// checks read only shapes and scalars, so none is left in a plan.

namespace rush::archive::exported {

/// Adds nodes that raise an error about `subject`, such as "dimension 0 of x", unless it is as exported.
void require_equal(scripting::Builder& builder, const std::string& subject, ir::Register actual, ir::Register exported);

/// Checks fixed sizes and constants, the relations and ranges of dynamic sizes, and the program's guards. `arguments`
/// describes each leaf, as an Argument of the graph.
void check_inputs(scripting::Builder& builder, const Value& program, std::span<const Leaf> leaves,
                  std::span<const Value> arguments);

}  // namespace rush::archive::exported
