#pragma once

#include "frontend/trace/mirror.h"
#include "frontend/trace/path.h"

namespace rush::tracing {

/// Gives the mirrors their methods. Those that differ between modes test `training`, so that each module follows its
/// own. `names` are those of the parameters, and `obstacle` tells a caller why the modes with no path have none.
void write_methods(Mirror& mirror, const std::vector<const Path*>& paths, const std::vector<std::string>& names,
                   const std::string& obstacle);

}  // namespace rush::tracing
