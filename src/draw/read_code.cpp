#include <algorithm>
#include <map>
#include <set>

#include "base/check.h"
#include "core/format.h"
#include "draw/flow.h"
#include "program/module/tree.h"

namespace rush::draw {
namespace {

using Kind = Picture::Node::Kind;

/// What is known of a value without running the code.
struct Known {
  std::set<size_t> sources;
  Value constant;                                                 // A module, or a key.
  std::vector<std::pair<std::string, std::set<size_t>>> entries;  // Of a dict that has just been made.

  void merge(const Known& other) { sources.insert(other.sources.begin(), other.sources.end()); }
};

class CodeReader {
 public:
  explicit CodeReader(const ir::Instance& model) : paths_(nn::paths_by_module(model)) {}

  Known read(const ir::Function& function, const std::vector<Known>& arguments, const std::string& module) {
    constexpr size_t kMostCalls = 100'000;
    constexpr int kDeepest = 200;
    check<UnsupportedError>(++calls_ < kMostCalls && ++depth_ < kDeepest,
                            "its code makes too many calls to draw. Give an example");
    const ir::Graph& graph = function.graph();
    std::vector<Known> values(graph.register_count);
    for (size_t i = 0; i < std::min(arguments.size(), graph.body.parameters.size()); ++i)
      values[graph.body.parameters[i]] = arguments[i];
    read_block(graph.body, values, module);
    --depth_;
    return values[graph.body.results[0]];
  }

  Nodes nodes;

 private:
  /// These give no tensor, or only hand one over.
  static bool is_bookkeeping(std::string_view name) {
    constexpr std::string_view kNames[] = {"size",      "dim",          "len",    "numel", "__is__",
                                           "__isnot__", "__contains__", "format", "Int",   "Bool"};
    return name.starts_with("prim::") || std::ranges::count(kNames, without_namespace(name)) > 0;
  }

  Known read_node(const ir::Node& node, const std::vector<Known>& inputs, const std::string& module) {
    Known all{.constant = node.constant};
    for (const Known& input : inputs) all.merge(input);
    const nn::Module* subject = inputs.empty() ? nullptr : nn::as_module(inputs[0].constant);
    const auto* instance = dynamic_cast<const ir::Instance*>(subject);
    if (node.kind == ir::Node::Kind::GetAttr && subject != nullptr && subject->has_attr(node.name))
      return {.constant = subject->attr(node.name)};
    if (node.kind == ir::Node::Kind::Call) return read(*node.function, inputs, module);
    if (node.kind == ir::Node::Kind::CallMethod && instance != nullptr && instance->has_method(node.name)) {
      return read(*instance->find_method(node.name), inputs, paths_[subject]);
    }
    for (size_t i = 0; node.kind == ir::Node::Kind::MakeDict && i < inputs.size(); i += 2)
      all.entries.emplace_back(repr(inputs[i].constant), inputs[i + 1].sources);
    const bool is_call = node.kind == ir::Node::Kind::CallMethod && subject != nullptr;
    if (all.sources.empty() || !(is_call || node.kind == ir::Node::Kind::Operator) ||
        node.name == "aten::__getitem__" || node.name == "aten::append")
      return all;
    if (is_bookkeeping(node.name)) return node.name == "prim::unchecked_cast" ? all : Known();
    nodes.push_back({is_call ? Kind::Module : Kind::Operator,
                     is_call ? subject->type_name() : std::string(without_namespace(node.name)),
                     is_call ? paths_[subject] : nn::join_path(module, node.module),
                     {},
                     {all.sources.begin(), all.sources.end()}});
    return {{nodes.size() - 1}};
  }

  void read_block(const ir::Block& block, std::vector<Known>& values, const std::string& module) {
    for (const ir::Node& node : block.nodes) {
      std::vector<Known> inputs;
      inputs.reserve(node.inputs.size());
      for (const ir::Register r : node.inputs) inputs.push_back(values[r]);
      if (node.blocks.empty()) {
        const Known result = read_node(node, inputs, module);
        for (const ir::Register r : node.outputs) values[r] = result;
        if (node.name == "aten::append" || node.name == "aten::_set_item") values[node.inputs[0]].merge(inputs.back());
      }
      for (const ir::Block& inner : node.blocks) {
        for (size_t i = 1; i < inner.parameters.size(); ++i) values[inner.parameters[i]] = inputs[i + 1];
        read_block(inner, values, module);
        for (size_t i = 0; i < node.outputs.size(); ++i)
          values[node.outputs.rbegin()[i]].merge(values[inner.results.rbegin()[i]]);
      }
    }
  }

  std::map<const nn::Module*, std::string> paths_;
  size_t calls_ = 0;
  int depth_ = 0;
};

}  // namespace

Nodes read_code(const ir::Instance& model, const ir::Function& method) {
  CodeReader reader(model);
  std::vector<Known> arguments = {{.constant = nn::as_value(model.self())}};
  for (const Parameter& parameter : method.signature().parameters) {
    arguments.push_back({{reader.nodes.size()}});
    reader.nodes.push_back({Kind::Input, parameter.name});
  }
  Known result = reader.read(method, arguments, "");
  if (result.entries.empty()) result.entries.emplace_back("", result.sources);
  for (const auto& [key, sources] : result.entries) {
    reader.nodes.push_back(
        {Kind::Output, key.empty() ? "output" : "output[" + key + "]", {}, {}, {sources.begin(), sources.end()}});
  }
  return std::move(reader.nodes);
}

}  // namespace rush::draw
