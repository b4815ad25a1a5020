// Results in the caller's tensors.
#pragma once

#include "compiler/cache/workspace.h"
#include "compiler/capture/converter.h"

namespace rush::compiler {

/// For a plan that covers a whole function, whose result is the register `result`: lets it write straight into those of
/// the caller's `outputs` for which that is safe, and which are on its `device`.
void adopt_outputs(const Conversion& conversion, ir::Register result, const Value& outputs, const Accelerator* device,
                   Workspace& workspace);

/// Copies the tensors of `result` that aren't in `outputs` already. Throws first if the two differ in form or types.
void deliver(const Value& result, const Value& outputs);

}  // namespace rush::compiler
