#pragma once

#include <string>
#include <string_view>

#include "program/ir/function.h"

namespace rush::scripting {

class SourceWriter;

/// The source of a function that has only a graph, in the dialect of archives. `self_type` is empty unless it is a
/// method.
///
/// PyTorch types the source again when it loads it. Where it couldn't, the graph must say: the `type` of a MakeList, a
/// MakeDict or a named MakeTuple is that of its result, and so is that of the operator `prim::unchecked_cast`.
std::string print_function(const ir::Function& function, std::string_view self_type, SourceWriter& writer);

}  // namespace rush::scripting
