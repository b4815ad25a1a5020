#include "program/ir/outline.h"

#include <algorithm>
#include <set>
#include <span>

#include "core/format.h"
#include "program/ir/submodules.h"

namespace rush::ir {
namespace {

/// Takes one method apart. The pieces keep its register numbers.
class Outliner {
 public:
  Outliner(const Graph& graph, const std::string& path)
      : graph_(graph), path_(path), paths_(attribute_paths(graph)), next_register_(graph.register_count) {
    for (const Node& node : graph.body.nodes) {
      if (is_free(node)) free_.emplace(node.outputs[0], &node);
    }
  }

  /// The caller's new graph, if all goes well. `callees` gains one graph for each call.
  std::optional<Graph> run(std::vector<Graph>& callees) {
    Piece caller{{graph_.body.parameters, {}, graph_.body.results}, graph_.body.parameters[0], ""};
    const std::vector<Node>& nodes = graph_.body.nodes;
    for (auto first = nodes.begin(); first != nodes.end();) {
      if (!is_inside(*first) || is_free(*first)) {
        if (!is_free(*first) && !append(caller, *first)) return std::nullopt;
        ++first;
        continue;
      }
      const auto last = std::find_if(first + 1, nodes.end(), [&](const Node& node) {
        return !is_free(node) && (!is_inside(node) || (!node.enters.empty() && lies_within(path_, node.enters)));
      });
      if (!add_call(caller, {first, last}, {last, nodes.end()}, callees)) return std::nullopt;
      first = last;
    }
    if (!std::ranges::all_of(graph_.body.results, [&](Register r) { return supply(caller, r); })) return std::nullopt;
    return finished(std::move(caller.block));
  }

 private:
  struct Piece {
    Block block;
    Register self;
    std::string path;
    std::set<Register> supplied;
  };

  bool is_inside(const Node& node) const { return lies_within(node.module, path_); }
  /// Constants and attributes can be had again wherever they are needed.
  bool is_free(const Node& node) const {
    return node.kind == Node::Kind::Constant || (node.kind == Node::Kind::GetAttr && paths_.contains(node.outputs[0]));
  }

  Register attribute(Piece& piece, std::string_view path, Register target) {
    const size_t dot = path.rfind('.');
    const Register owner = dot == path.npos ? piece.self : attribute(piece, path.substr(0, dot), next_register_++);
    piece.block.nodes.push_back({.kind = Node::Kind::GetAttr,
                                 .inputs = {owner},
                                 .outputs = {target},
                                 .name = std::string(path.substr(dot + 1))});
    return target;
  }

  /// Fails if the register is an attribute on the other side of the boundary.
  bool supply(Piece& piece, Register r) {
    if (!free_.contains(r) || !piece.supplied.insert(r).second) return true;
    if (!paths_.contains(r)) {
      piece.block.nodes.push_back({.kind = Node::Kind::Constant, .outputs = {r}, .constant = free_[r]->constant});
      return true;
    }
    const std::string& path = paths_[r];
    if (path == piece.path || lies_within(path, path_) == piece.path.empty()) return false;
    attribute(piece, std::string_view(path).substr(piece.path.empty() ? 0 : piece.path.size() + 1), r);
    return true;
  }

  bool append(Piece& piece, Node node) {
    if (!std::ranges::all_of(node.reads, [&](Register r) { return supply(piece, r); })) return false;
    for (std::string* label : {&node.module, &node.enters}) {
      if (!piece.path.empty()) label->erase(0, lies_within(*label, path_) ? path_.size() + 1 : label->npos);
    }
    piece.block.nodes.push_back(std::move(node));
    return true;
  }

  bool add_call(Piece& caller, std::span<const Node> body, std::span<const Node> rest, std::vector<Graph>& callees) {
    std::set<Register> made;
    std::set<Register> inputs;
    for (const Node& node : body) {
      if (is_free(node)) continue;
      std::ranges::copy_if(node.reads, std::inserter(inputs, inputs.end()),
                           [&](Register r) { return !made.contains(r) && !free_.contains(r); });
      made.insert(node.outputs.begin(), node.outputs.end());
    }
    std::set<Register> outputs;
    const auto note = [&](const std::vector<Register>& reads) {
      std::ranges::copy_if(reads, std::inserter(outputs, outputs.end()), [&](Register r) { return made.contains(r); });
    };
    for (const Node& node : rest) note(node.reads);
    note(graph_.body.results);
    if (inputs.size() != 1 || outputs.size() != 1) return false;

    const Register self = next_register_++;
    Piece callee{{{self, *inputs.begin()}, {}, {*outputs.begin()}}, self, path_};
    if (!std::ranges::all_of(body, [&](const Node& node) { return is_free(node) || append(callee, node); }))
      return false;
    const Register child = attribute(caller, path_, next_register_++);
    caller.block.nodes.push_back({.kind = Node::Kind::CallMethod,
                                  .inputs = {child, *inputs.begin()},
                                  .outputs = {*outputs.begin()},
                                  .name = callees.empty() ? "forward" : "forward" + std::to_string(callees.size()),
                                  .line = body[0].line,
                                  .module = std::string(qualifier(path_)),
                                  .enters = body[0].enters == path_ ? "" : body[0].enters});
    callees.push_back(finished(std::move(callee.block)));
    return true;
  }

  Graph finished(Block body) const {
    Graph graph{std::move(body), next_register_};
    finish(graph);
    return graph;
  }

  const Graph& graph_;
  const std::string& path_;
  std::unordered_map<Register, std::string> paths_;
  std::unordered_map<Register, const Node*> free_;
  Register next_register_;
};

void install(Instance& module, const std::string& file, Signature signature, const Graph& graph) {
  const std::string name = module.type_name() + "." + signature.name;
  module.set_method(
      module.executor->adopt(std::make_shared<Function>(name, file, std::move(signature), [graph] { return graph; })));
}

}  // namespace

bool outline(Instance& owner, const std::string& path) {
  auto* child = owner.get_submodule(path).as<Instance>();
  if (child == nullptr || child->has_method("forward") || !child->cls()->is_flattened) return true;

  std::vector<Graph> callees;
  std::vector<std::pair<const Function*, Graph>> callers;
  for (const Function* method : owner.cls()->methods) {
    const size_t before = callees.size();
    std::optional<Graph> graph = Outliner(method->graph(), path).run(callees);
    if (!graph) return false;
    if (callees.size() > before) callers.emplace_back(method, std::move(*graph));
  }
  // With no call here, it is for an owner further down, if that has code of its own.
  if (callees.empty()) {
    for (size_t end = path.find('.'); end != path.npos; end = path.find('.', end + 1)) {
      if (owner.get_submodule(path.substr(0, end))->has_method("forward")) return true;
    }
    return owner.cls()->methods.empty();
  }
  const Type tensor{Type::Kind::Tensor};
  for (size_t i = 0; i < callees.size(); ++i) {
    install(*child, callers[0].first->file(),
            {i == 0 ? "forward" : "forward" + std::to_string(i), {{"input", tensor}}, tensor}, callees[i]);
  }
  for (const auto& [method, graph] : callers) install(owner, method->file(), method->signature(), graph);
  return true;
}

}  // namespace rush::ir
