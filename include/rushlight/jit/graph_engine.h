#pragma once

#include <memory>

#include "rushlight/jit/script_module.h"

namespace rush {

class Engine;

/// For a language binding: runs graphs of operators that another framework has captured. Graphs that are given the
/// same weights share one packed copy of them.
class GraphEngine {
 public:
  explicit GraphEngine(const LoadOptions& options = {});

  /// A module whose `forward` takes the graph's inputs and returns a list of its outputs. `graph` has the form that a
  /// Graph has in the JSON of a `.pt2` file. One thread at a time may add.
  ScriptModule add(const Value& graph);

 private:
  std::shared_ptr<Engine> engine_;
};

}  // namespace rush
