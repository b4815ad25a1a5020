#pragma once

#include <cstdint>
#include <string>

namespace rush::compiler {

/// Thrown during a conversion by whatever a plan can't do. It isn't an error: the interpreter takes that node.
struct PlanEnd {
  enum class Cause : uint8_t {
    Code,          ///< The node does something that no plan can, such as reading a tensor's values.
    DynamicValue,  ///< It reads a value that changes too often to be worth a plan for each.
    Gradients,     ///< It needs a part of the tape that lies outside the plan.
    Failure,       ///< Converting it threw an error. If the fault is the model's, the interpreter will report it.
  };

  std::string reason;
  Cause cause = Cause::Code;
};

[[noreturn]] inline void refuse_dynamic_value() {
  throw PlanEnd{"it reads a value that keeps changing", PlanEnd::Cause::DynamicValue};
}

}  // namespace rush::compiler
