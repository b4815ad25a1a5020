#pragma once

#include <span>

#include "frontend/trace/mirror.h"
#include "frontend/trace/path.h"

namespace rush::tracing {

/// Gives the mirrors their methods. The root's `forward` holds all the paths, which part where their guards differ. A
/// call of a module becomes a method of that module, unless paths part inside it. `names` are those of the parameters.
void write_methods(Mirror& mirror, std::span<const Path* const> given, const std::vector<std::string>& names);

}  // namespace rush::tracing
