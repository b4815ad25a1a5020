#pragma once

#include <set>

#include "frontend/trace/mirror.h"
#include "frontend/trace/path.h"

namespace rush::tracing {

/// A method as it is in one set of modes, before it is merged with its versions for the others.
struct Draft {
  static constexpr char kCallMark = '#';

  std::string module;
  Signature signature;
  ir::Graph graph;  ///< It names a method of a mirror by `kCallMark` and a position in `calls`.
  std::vector<Draft> calls;
  Flags flags;                       ///< What its own code relies on.
  std::string interface;             ///< All that passes between it and its caller, but for the tensors' contents.
  std::set<size_t> examples;         ///< Of the paths that run it.
  std::vector<std::string> inlined;  ///< In the root's, the modules whose calls couldn't be methods.
};

/// A signature for the root's `forward` that fits all the paths. `names` are those of the parameters.
Signature common_signature(const std::vector<const Path*>& paths, const std::vector<std::string>& names);

/// The root's `forward` holds all the paths, which part where their guards differ. A call of a module becomes a method
/// of that module, unless paths part inside it.
Draft draft_methods(const Mirror& mirror, const std::vector<const Path*>& paths, const Signature& signature);

}  // namespace rush::tracing
