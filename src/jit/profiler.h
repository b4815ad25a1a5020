#pragma once

#include <vector>

#include "jit/engine.h"
#include "rushlight/jit/report.h"

namespace rush {

/// Rehearses a call `calls` times, and reports each step's best time.
Profile profile_call(Engine& engine, const ir::Function& function, const Values& arguments, int calls);

}  // namespace rush
