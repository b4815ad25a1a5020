#pragma once

#include <string_view>

#include "frontend/exported/subclasses.h"
#include "program/source/builder.h"

namespace rush::archive::exported {

/// Adds the nodes of a program's graph, or of one inside it, and returns its outputs. Nodes that came from a line of
/// the Python `file` are marked with it.
scripting::Registers lower_graph(scripting::Builder& builder, const Value& graph, const scripting::Registers& inputs,
                                 std::string_view file, Subclasses subclasses = {});

}  // namespace rush::archive::exported
