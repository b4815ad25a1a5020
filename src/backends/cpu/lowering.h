#pragma once

#include "compiler/dataflow/dataflow.h"
#include "ops/dispatch/step.h"

namespace rush::cpu {

/// Prepares the step that runs an instruction, which may be a fused loop. `args` are its own, or a band of them.
void lower(ops::Step& step, const compiler::Instruction& instruction, ops::Args args);

}  // namespace rush::cpu
