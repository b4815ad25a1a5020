#pragma once

#include "compiler/dataflow/dataflow.h"

namespace rush::compiler {

/// Offers each instruction to `replace`, which may compute its one result anew by calling operators. Those calls then
/// take its place. The last of them must give that result, whole. To decline, it makes no call and returns false.
void rewrite(Dataflow& dataflow, FunctionRef<bool(const Instruction&)> replace);

}  // namespace rush::compiler
