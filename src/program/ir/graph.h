#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "rushlight/core/type.h"
#include "rushlight/core/value.h"

namespace rush::ir {

class Class;
class Function;
struct Node;

/// Names a value. Each register is assigned by one node or block, and is visible after it and in nested blocks.
using Register = uint32_t;

struct Block {
  std::vector<Register> parameters;
  std::vector<Node> nodes;
  std::vector<Register> results;
};

struct Node {
  /// Unless it says otherwise here, a node has one output.
  enum class Kind : uint8_t {
    Constant,    ///< Gives `constant`.
    Operator,    ///< Calls the operator `name`, such as "aten::add". Several results come as one tuple.
    Call,        ///< Calls `function`.
    CallMethod,  ///< Calls the method `name` of the first input, which is passed as `self`.
    GetAttr,     ///< Reads the attribute, class constant or named tuple field `name` of its input.
    SetAttr,     ///< Assigns the second input to the attribute `name` of the first. No outputs.
    New,         ///< Makes an instance of `cls` with no attribute set.
    MakeTuple,   ///< Of its inputs. It is a named tuple if `type.names` is set.
    MakeList,    ///< Of its inputs.
    MakeDict,    ///< Of its inputs, which are keys and values in turn.
    Unpack,      ///< Spreads a tuple or a list over its outputs, whose number must match.
    IsInstance,  ///< Whether its input is of `type`.
    If,          ///< Runs the first block if its input is true, else the second. The outputs are that block's results.
    /// Inputs: the most trips, whether to start, then the carried values. The block takes the trip's number and the
    /// carried values, and gives whether to go on and the next carried values. The outputs are the last of those.
    Loop,
    /// Runs the block, whose results are the outputs, and then the input's `__exit__`, even after an error. The call
    /// of `__enter__` is a node before this one.
    With,
  };

  Kind kind;
  std::vector<Register> inputs;
  std::vector<Register> outputs;
  std::string name;
  std::vector<std::string> keywords;  ///< In a call, the names of the last inputs.
  Value constant;
  Type type;
  const Function* function = nullptr;
  std::shared_ptr<const Class> cls;
  std::vector<Block> blocks;

  int line = 0;           ///< In its function's file.
  std::string_view span;  ///< For a GetAttr, a CallMethod or a Constant that was read from source, its text there.
  std::string module;     ///< The submodule that it came from, relative to `self`, where calls were flattened away.
  std::string enters;     ///< There, the outermost submodule whose call begins with this node.

  // Worked out by `finish`.
  std::vector<Register> reads;     ///< Its inputs, and what its blocks use from outside them, once each.
  std::vector<Register> releases;  ///< The registers of its own block that nothing needs after it.
};

/// The body of a function in structured SSA form. It is dynamically typed: overloads and methods are found from
/// the values at hand. The body's parameters are the function's, and it has one result.
struct Graph {
  Block body;
  Register register_count = 0;

  Register new_register() { return register_count++; }
};

/// Verifies a newly built graph, and works out what each node reads and releases.
void finish(Graph& graph);

/// One node a line, for tests and debugging.
std::string to_string(const Graph& graph);

}  // namespace rush::ir
