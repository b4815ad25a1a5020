#pragma once

#include <vector>

#include "engine/engine.h"
#include "rushlight/jit/report.h"

namespace rush {

/// Makes `calls` dry runs of a call, and reports each step's best time.
Profile profile_call(Engine& engine, const ir::Function& function, const Values& arguments, int calls);

}  // namespace rush
