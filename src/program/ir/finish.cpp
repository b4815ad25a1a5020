#include <algorithm>

#include "base/check.h"
#include "program/ir/graph.h"

namespace rush::ir {
namespace {

using Kind = Node::Kind;

bool has_shape(const Block& block, size_t parameters, size_t results) {
  return block.parameters.size() == parameters && block.results.size() == results;
}

bool is_well_formed(const Node& node) {
  const size_t inputs = node.inputs.size();
  const size_t outputs = node.outputs.size();
  const std::vector<Block>& blocks = node.blocks;
  switch (node.kind) {
    case Kind::Constant:
      return inputs == 0 && outputs == 1;
    case Kind::Operator:
    case Kind::MakeTuple:
    case Kind::MakeList:
      return inputs >= node.keywords.size() && outputs == 1;
    case Kind::Call:
      return inputs >= node.keywords.size() && outputs == 1 && node.function != nullptr;
    case Kind::CallMethod:
      return inputs > node.keywords.size() && outputs == 1;
    case Kind::GetAttr:
    case Kind::IsInstance:
      return inputs == 1 && outputs == 1;
    case Kind::SetAttr:
      return inputs == 2 && outputs == 0;
    case Kind::New:
      return inputs == 0 && outputs == 1 && node.cls != nullptr;
    case Kind::MakeDict:
      return inputs % 2 == 0 && outputs == 1;
    case Kind::Unpack:
      return inputs == 1;
    case Kind::If:
      return inputs == 1 && blocks.size() == 2 && has_shape(blocks[0], 0, outputs) && has_shape(blocks[1], 0, outputs);
    case Kind::Loop:
      return inputs == outputs + 2 && blocks.size() == 1 && has_shape(blocks[0], outputs + 1, outputs + 1);
    case Kind::With:
      return inputs == 1 && blocks.size() == 1 && has_shape(blocks[0], 0, outputs);
  }
  return false;
}

void sort_unique(std::vector<Register>& registers) {
  std::sort(registers.begin(), registers.end());
  registers.erase(std::unique(registers.begin(), registers.end()), registers.end());
}

class Finisher {
 public:
  explicit Finisher(Register count) : registers_(count) {}

  /// Returns the registers that the block uses from outside it.
  std::vector<Register> finish(Block& block) {
    std::vector<Register> own;
    std::vector<Register> free;
    const auto define = [&](Register r, Node* by) {
      check(r < registers_.size() && !registers_[r].assigned, "malformed graph: %{} is assigned twice", r);
      registers_[r] = {.assigned = true, .block = &block, .last_use = by};
      own.push_back(r);
    };
    const auto use = [&](Register r, Node* by) {
      check(r < registers_.size() && registers_[r].block != nullptr, "malformed graph: %{} is not in scope", r);
      if (registers_[r].block == &block) {
        registers_[r].last_use = by;
      } else {
        free.push_back(r);
      }
    };

    block.nodes.shrink_to_fit();
    for (const Register r : block.parameters) define(r, nullptr);
    for (Node& node : block.nodes) {
      check(is_well_formed(node), "malformed graph: the node at line {} has the wrong inputs or outputs", node.line);
      node.reads = node.inputs;
      node.releases.clear();
      for (Block& inner : node.blocks) {
        for (const Register r : finish(inner)) node.reads.push_back(r);
      }
      sort_unique(node.reads);
      for (const Register r : node.reads) use(r, &node);
      for (const Register r : node.outputs) define(r, &node);
    }
    for (const Register r : block.results) use(r, nullptr);

    for (const Register r : own) {
      if (registers_[r].last_use != nullptr) registers_[r].last_use->releases.push_back(r);
      registers_[r].block = nullptr;
    }
    return free;
  }

 private:
  struct State {
    bool assigned = false;
    const Block* block = nullptr;  // Null outside its scope.
    Node* last_use = nullptr;
  };

  std::vector<State> registers_;
};

}  // namespace

void finish(Graph& graph) {
  check(graph.body.results.size() == 1, "malformed graph: it has {} results", graph.body.results.size());
  Finisher(graph.register_count).finish(graph.body);
}

}  // namespace rush::ir
