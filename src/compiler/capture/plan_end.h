#pragma once

#include <string>

namespace rush::convert {

/// Thrown during a conversion by whatever a plan can't do. It isn't an error: the interpreter takes that node.
struct PlanEnd {
  std::string reason;
  bool for_gradients = false;
};

}  // namespace rush::convert
