#pragma once

#include <string>
#include <vector>

#include "frontend/trace/modes.h"
#include "program/ir/instance.h"

namespace rush::tracing {

/// Numbers the values of one path. Two paths number alike for as long as their guards agree.
using Id = size_t;

/// One value. Only a computed one belongs to a place in the path; the others are made wherever they are needed.
struct TracedValue {
  enum class Kind : uint8_t {
    Computed,    ///< An output of an event.
    Constant,    ///< `node.constant`.
    Attribute,   ///< The tensor or module `node.constant`, as a member of the traced tree.
    Expression,  ///< What `node` gives for `inputs`, which has no effect and reads no elements.
  };

  Kind kind;
  Type type;
  std::string label;  ///< For messages.
  ir::Node node;
  std::vector<Id> inputs;
};

struct Event {
  enum class Kind : uint8_t {
    Compute,  ///< Runs `node`.
    Guard,    ///< Requires its input to be like `expected`, and gives the tensors in it.
    Enter,    ///< The module at the path `text` is called with the inputs.
    Leave,    ///< It returns the inputs.
    Mode,     ///< The code relies on the mode of the module at the path `text`.
  };

  Kind kind;
  std::vector<Id> inputs;
  std::vector<Id> outputs;
  std::string text;  ///< For a guard, what it requires.
  ir::Node node;
  Value expected;      ///< Its tensors stand for any. For a module's call, text that outlines what is passed.
  std::string module;  ///< For a guard, the path of the module whose code made it.
};

/// What one run of a function did. The first event guards the arguments, as a dict by name, and has no input.
struct Path {
  std::vector<TracedValue> values;
  std::vector<Event> events;
  Id result = 0;
  bool writes_outside = false;  ///< To an argument, or to a module's state.
  Flags flags;                  ///< Those that it relies on.
  Modes modes;                  ///< What it was recorded in.
  size_t example = 0;           ///< Paths with the same number had the same arguments.
};

/// What the message of a failed guard starts with.
constexpr std::string_view kGuardFailure = "the trace doesn't hold for this call";

}  // namespace rush::tracing
