#pragma once

#include <cstddef>
#include <vector>

namespace rush::tensordict {

/// The groups of vertices that lie on cycles together, given where the edges of each lead. A vertex on no cycle is in
/// none. The depth of the graph costs no stack.
std::vector<std::vector<size_t>> cyclic_components(const std::vector<std::vector<size_t>>& successors);

}  // namespace rush::tensordict
