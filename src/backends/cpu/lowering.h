#pragma once

#include "compiler/dataflow/dataflow.h"
#include "ops/dispatch/step.h"

namespace rush::cpu {

/// Prepares the step that runs an instruction, which may be a fused loop.
void lower(ops::Step& step, const compiler::Instruction& instruction);

/// The results of that step, with the layouts that its kernel would write.
std::vector<ops::Step::Result> declared_results(const compiler::Instruction& instruction);

}  // namespace rush::cpu
