#include "core/format.h"
#include "program/ir/class.h"
#include "program/ir/graph.h"

namespace rush::ir {
namespace {

std::string list(const std::vector<Register>& registers) {
  return join(registers, [](Register r) { return fmt::format("%{}", r); });
}

std::string head(const Node& node) {
  switch (node.kind) {
    case Node::Kind::Constant:
      return node.constant.is_tensor() ? describe(node.constant.tensor().type()) : repr(node.constant);
    case Node::Kind::Operator:
      return node.name;
    case Node::Kind::Call:
      return "call " + node.function->qualified_name();
    case Node::Kind::CallMethod:
      return "method " + node.name;
    case Node::Kind::GetAttr:
      return "get " + node.name;
    case Node::Kind::SetAttr:
      return "set " + node.name;
    case Node::Kind::New:
      return "new " + node.cls->name;
    case Node::Kind::MakeTuple:
      return node.type.names ? "tuple " + to_string(node.type) : "tuple";
    case Node::Kind::MakeList:
      return "list";
    case Node::Kind::MakeDict:
      return "dict";
    case Node::Kind::Unpack:
      return "unpack";
    case Node::Kind::IsInstance:
      return "is " + to_string(node.type);
    case Node::Kind::If:
      return "if";
    case Node::Kind::Loop:
      return "loop";
    case Node::Kind::With:
      break;
  }
  return "with";
}

std::string arguments(const Node& node) {
  if (node.kind == Node::Kind::Constant) return "";
  std::vector<std::string> parts;
  const size_t positional = node.inputs.size() - node.keywords.size();
  parts.reserve(node.inputs.size());
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    parts.push_back(fmt::format("{}%{}", i < positional ? "" : node.keywords[i - positional] + "=", node.inputs[i]));
  }
  return "(" + join(parts) + ")";
}

void print(const Block& block, const std::string& indent, std::string& text) {
  text += fmt::format("{}block({}):\n", indent, list(block.parameters));
  for (const Node& node : block.nodes) {
    const std::string outputs = node.outputs.empty() ? "" : list(node.outputs) + " = ";
    text += fmt::format("{}  {}{}{}\n", indent, outputs, head(node), arguments(node));
    for (const Block& inner : node.blocks) print(inner, indent + "    ", text);
  }
  text += fmt::format("{}  -> ({})\n", indent, list(block.results));
}

}  // namespace

std::string to_string(const Graph& graph) {
  std::string text;
  print(graph.body, "", text);
  return text;
}

}  // namespace rush::ir
