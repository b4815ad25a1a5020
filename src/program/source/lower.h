#pragma once

#include <string_view>

#include "program/ir/graph.h"
#include "program/source/library.h"

namespace rush::scripting {

/// The graph of a `def` in the outline of an archive's file.
///
/// Archives hold what PyTorch prints from its own graphs, which is far plainer than what people write: operators are
/// calls, the only loops are `for` over `range(n)` and `while`, and the only `return` is a function's last statement.
/// Python beyond that is refused.
ir::Graph lower(Library& library, const Stmt& def, std::string_view file);

}  // namespace rush::scripting
