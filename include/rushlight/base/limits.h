#pragma once

#include <cstdint>
#include <string_view>

#include "rushlight/base/standard.h"

namespace rush {

/// Bounds on what a file may ask for. The defaults lie far above real models. An error names the one that was passed.
struct Limits {
  /// What the compressed records of an archive may inflate to, beyond four times the size of the archive.
  int64_t inflated_bytes = int64_t{256} << 20;
  /// Levels of containers in a pickle or in JSON, and of brackets and blocks in source.
  int64_t nesting = 256;
  /// Values in a pickle or in JSON. A shared container counts once for each reference to it.
  int64_t values = int64_t{1} << 23;
  /// Tokens in one file of source, which bounds the nodes of its graphs.
  int64_t graph_size = int64_t{1} << 22;
  /// Calls in progress at once. TorchScript has no recursion, so real models stay far below this.
  int64_t call_depth = 200;

  /// Sets the member of that name. The error for an unknown name lists those that there are.
  void set(std::string_view name, int64_t value);
};

}  // namespace rush
