#include "program/source/builder.h"

#include <ranges>
#include <utility>

namespace rush::scripting {
namespace {

/// A block's temporaries would otherwise live until it ends, and plans would have to produce them all.
void drop_unused_outputs(ir::Block& block, std::vector<bool>& used) {
  for (const ir::Register result : block.results) used[result] = true;
  for (ir::Node& node : std::views::reverse(block.nodes)) {
    if (node.kind == ir::Node::Kind::If || node.kind == ir::Node::Kind::With) {
      const auto keep_used = [&](const Registers& registers) {
        Registers kept;
        for (size_t i = 0; i < registers.size(); ++i) {
          if (used[node.outputs[i]]) kept.push_back(registers[i]);
        }
        return kept;
      };
      for (ir::Block& inner : node.blocks) inner.results = keep_used(inner.results);
      node.outputs = keep_used(node.outputs);
    }
    for (ir::Block& inner : node.blocks) drop_unused_outputs(inner, used);
    for (const ir::Register input : node.inputs) used[input] = true;
  }
}

}  // namespace

ir::Register Builder::parameter() { return graph_.body.parameters.emplace_back(graph_.new_register()); }

const Registers& Builder::add(ir::Node node, size_t outputs) {
  for (size_t i = 0; i < outputs; ++i) node.outputs.push_back(graph_.new_register());
  node.line = line;
  node.module = module;
  if (node.kind != ir::Node::Kind::Constant) node.enters = std::exchange(enters, {});
  return graph_.body.nodes.emplace_back(std::move(node)).outputs;
}

ir::Register Builder::constant(Value value) {
  return add({.kind = ir::Node::Kind::Constant, .constant = std::move(value)});
}

ir::Register Builder::op(std::string name, Registers inputs, std::vector<std::string> keywords) {
  return add({.kind = ir::Node::Kind::Operator,
              .inputs = std::move(inputs),
              .name = std::move(name),
              .keywords = std::move(keywords)});
}

ir::Register Builder::attribute(ir::Register object, std::string name) {
  return add({.kind = ir::Node::Kind::GetAttr, .inputs = {object}, .name = std::move(name)});
}

ir::Register Builder::cast(ir::Register value, Type type) {
  return add(
      {.kind = ir::Node::Kind::Operator, .inputs = {value}, .name = "prim::unchecked_cast", .type = std::move(type)});
}

Registers Builder::unpack(ir::Register sequence, size_t count) {
  return add({.kind = ir::Node::Kind::Unpack, .inputs = {sequence}}, count);
}

ir::Block Builder::block(FunctionRef<Registers()> build) {
  ir::Block outer = std::exchange(graph_.body, {});
  const int outer_line = line;
  const std::string outer_module = module;
  graph_.body.results = build();
  line = outer_line;
  module = outer_module;
  return std::exchange(graph_.body, std::move(outer));
}

ir::Graph Builder::finish(ir::Register result) && {
  graph_.body.results = {result};
  std::vector<bool> used(graph_.register_count);
  drop_unused_outputs(graph_.body, used);
  return std::move(graph_);
}

}  // namespace rush::scripting
