#pragma once

#include "compiler/backend.h"

namespace rush::cpu {

/// The back end that runs the kernels of eager calls, in the host's memory. It supports every instruction.
const compiler::Backend& backend();

}  // namespace rush::cpu
