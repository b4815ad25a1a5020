#include "program/ir/submodules.h"

#include "program/module/properties.h"

namespace rush::ir {
namespace {

/// The position of the training flag among an operator's arguments, or 0.
size_t training_flag_of(std::string_view name) {
  if (name.starts_with("aten::") && name.find("dropout") != name.npos) return 2;
  return name == "aten::batch_norm" || name == "aten::native_batch_norm" ? 5 : 0;
}

}  // namespace

void for_each_node(const Block& block, FunctionRef<void(const Node&)> visit) {
  for (const Node& node : block.nodes) {
    visit(node);
    for (const Block& inner : node.blocks) for_each_node(inner, visit);
  }
}

std::unordered_map<Register, std::string> attribute_paths(const Graph& graph) {
  std::unordered_map<Register, std::string> paths = {{graph.body.parameters[0], ""}};
  for_each_node(graph.body, [&](const Node& node) {
    if (node.kind != Node::Kind::GetAttr || !paths.contains(node.inputs[0])) return;
    paths.emplace(node.outputs[0], nn::join_path(paths[node.inputs[0]], node.name));
  });
  return paths;
}

std::string_view attribute_read_by(const Node& node) {
  if (node.kind == Node::Kind::GetAttr) return node.name;
  return node.kind == Node::Kind::CallMethod && node.inputs.size() == 1 ? nn::attribute_of_getter(node.name) : "";
}

bool lies_within(std::string_view path, std::string_view ancestor) {
  return path.starts_with(ancestor) && (path.size() == ancestor.size() || path[ancestor.size()] == '.');
}

void add_uses(const Class& cls, const std::string& path, nn::Uses& uses) {
  for (const Function* method : cls.methods) {
    const std::unordered_map<Register, std::string> paths = attribute_paths(method->graph());
    for_each_node(method->graph().body, [&](const Node& node) {
      const auto subject = node.inputs.empty() ? paths.end() : paths.find(node.inputs[0]);
      if (subject == paths.end() || subject->second != path) return;
      if (const std::string_view read = attribute_read_by(node); !read.empty()) uses.reads.emplace(read);
      if (node.kind == Node::Kind::CallMethod && nn::is_forward(node.name)) uses.calls.insert(node.inputs.size() - 1);
    });
  }
}

bool has_groups_that_exclude(const Class& cls, int64_t outputs) {
  bool found = false;
  for (const Function* method : cls.methods) {
    std::unordered_map<Register, int64_t> integers;
    for_each_node(method->graph().body, [&](const Node& node) {
      if (node.kind == Node::Kind::Constant && node.constant.is_int())
        integers[node.outputs[0]] = node.constant.to_int();
      const size_t place = node.name == "aten::_convolution" || node.name == "aten::convolution" ? 8 : 6;
      const bool convolves = node.name.starts_with("aten::conv") || node.name.starts_with("aten::_convolution");
      if (!convolves || place >= node.inputs.size()) return;
      const int64_t groups = integers[node.inputs[place]];
      found = found || (groups > 0 && outputs % groups != 0);
    });
  }
  return found;
}

bool has_mode_baked_in(const Class& cls, bool training) {
  bool found = false;
  for (const Function* method : cls.methods) {
    std::unordered_map<Register, Value> constants;
    bool asks = false;
    for_each_node(method->graph().body, [&](const Node& node) {
      asks = asks || (node.kind == Node::Kind::GetAttr && node.name == "training");
      if (node.kind == Node::Kind::Constant) constants.emplace(node.outputs[0], node.constant);
      if (node.kind != Node::Kind::Operator) return;
      found = found || (!training && node.name == "aten::_native_batch_norm_legit_no_training");
      const size_t flag = training_flag_of(node.name);
      if (flag == 0 || flag >= node.inputs.size()) return;
      // Without running statistics, as when it standardises a weight, batch norm is the same in both modes.
      if (flag == 5 && constants.contains(node.inputs[3]) && constants[node.inputs[3]].is_none()) return;
      found = found || (equal(constants[node.inputs[flag]], training) && !equal(constants[node.inputs[1]], 0));
    });
    if (asks) return false;
  }
  return found;
}

}  // namespace rush::ir
