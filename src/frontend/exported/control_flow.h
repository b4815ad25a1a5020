#pragma once

#include "program/source/builder.h"

// The branches and loops that PyTorch's higher-order operators stand for, as nodes of a graph.

namespace rush::archive::exported {

/// Adds the nodes of a subgraph for these inputs, and returns its outputs.
using Body = FunctionRef<scripting::Registers(const scripting::Registers&)>;
/// The same for a subgraph that gives one bool.
using Test = FunctionRef<ir::Register(const scripting::Registers&)>;

scripting::Registers branch(scripting::Builder& builder, ir::Register condition,
                            FunctionRef<scripting::Registers()> yes, FunctionRef<scripting::Registers()> no);

/// Replaces the carried values by what `step` makes of them, for as long as `test` gives true.
scripting::Registers loop_while(scripting::Builder& builder, const scripting::Registers& initial, Test test, Body step);

/// Calls `step` with the carried values and one row of each of the `sequences`. It gives the next carried values and
/// then `collected` tensors. The results are the last carried values, and those tensors stacked.
scripting::Registers scan(scripting::Builder& builder, const scripting::Registers& initial,
                          const scripting::Registers& sequences, size_t collected, Body step);

}  // namespace rush::archive::exported
