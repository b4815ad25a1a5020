#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "rushlight/base/standard.h"

namespace rush {

/// An operator that a model's code names and that Rushlight lacks. It fails only if a call reaches it.
struct MissingOperator {
  std::string name;
  std::vector<std::string> locations;  ///< One "file:line" for each use.
};

/// Where the time of one call goes.
struct Profile {
  /// One step of a plan, or one tensor operator that the interpreter ran.
  struct Step {
    std::string operation;  ///< With what was fused into it, such as "convolution+affine+relu".
    std::string module;     ///< The path of the module that it came from. Empty for the root.
    std::string result;     ///< Such as "float32[1, 64, 56, 56]".
    int plan = -1;          ///< An index into `plans`, or -1 if interpreted.
    int64_t runs = 0;       ///< How often one call runs it.
    double seconds = 0;     ///< Over those runs.
    double flops = 0;       ///< Over those runs. 0 where they aren't counted.
    double bytes = 0;       ///< Of its arguments and results, over those runs.
  };

  /// One compiled region.
  struct Plan {
    std::string begins;  ///< Such as "ResNet.forward (resnet.py:21)".
    std::string ends;    ///< Where the interpreter takes over. Empty if the plan reaches the end of its block.
    std::string reason;  ///< Why it takes over there.
    int64_t runs = 0;    ///< How often one call runs it.
    int64_t arena_bytes = 0;
  };

  /// What the steps of one total have in common.
  enum class Grouping : uint8_t {
    Step,      ///< Nothing: each stands alone.
    Operator,  ///< The operator, whatever was fused into it.
    Module,
  };

  /// The sums over the steps of each group, the slowest first. What the steps don't share is empty.
  std::vector<Step> totals(Grouping grouping) const;

  std::vector<Step> steps;  ///< In the order in which they first ran.
  std::vector<Plan> plans;
};

}  // namespace rush
