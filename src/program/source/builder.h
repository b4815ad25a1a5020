#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/function_ref.h"
#include "program/ir/graph.h"

namespace rush::scripting {

using Registers = std::vector<ir::Register>;

/// Appends nodes to a graph, and marks each with the current line and module.
class Builder {
 public:
  int line = 0;
  std::string module;
  std::string enters;  ///< For the next node only.

  /// Adds a parameter to the block being built.
  ir::Register parameter();

  /// Adds a node with one output, or with `outputs` of them.
  ir::Register add(ir::Node node) { return add(std::move(node), 1)[0]; }
  const Registers& add(ir::Node node, size_t outputs);

  ir::Register constant(Value value);
  ir::Register op(std::string name, Registers inputs, std::vector<std::string> keywords = {});
  ir::Register attribute(ir::Register object, std::string name);
  /// The same value, which saved code takes to be of `type` from then on.
  ir::Register cast(ir::Register value, Type type);
  Registers unpack(ir::Register sequence, size_t count);

  /// A nested block of the nodes that `build` adds. Its results are what `build` returns.
  ir::Block block(FunctionRef<Registers()> build);

  /// The finished graph, in which no If or With has an output that goes unused.
  ir::Graph finish(ir::Register result) &&;

 private:
  ir::Graph graph_;  // While a nested block is being built, that stands in for its body.
};

}  // namespace rush::scripting
