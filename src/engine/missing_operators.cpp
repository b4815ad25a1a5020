#include "engine/missing_operators.h"

#include <fmt/format.h>

#include <map>
#include <unordered_set>

#include "program/module/tree.h"

namespace rush {
namespace {

class Search {
 public:
  explicit Search(const ops::OperatorTable& operators) : operators_(operators) {}

  void add(const ir::Class& cls) {
    for (const auto* functions : {&cls.methods, &cls.pre_hooks, &cls.hooks}) {
      for (const ir::Function* function : *functions) add(*function);
    }
  }

  std::vector<MissingOperator> finish() {
    // The queue grows as it is read.
    for (size_t next = 0; next < queue_.size();) {
      const ir::Function& function = *queue_[next++];
      visit(function, function.graph().body);
    }
    std::vector<MissingOperator> missing;
    missing.reserve(locations_.size());
    for (auto& [name, locations] : locations_) missing.push_back({name, std::move(locations)});
    return missing;
  }

 private:
  void add(const ir::Function& function) {
    if (seen_.insert(&function).second) queue_.push_back(&function);
  }

  void visit(const ir::Function& function, const ir::Block& block) {
    for (const ir::Node& node : block.nodes) {
      if (node.function != nullptr) add(*node.function);
      if (node.cls) add(*node.cls);
      if (node.kind == ir::Node::Kind::Operator && !operators_.has(node.name)) {
        locations_[node.name].push_back(fmt::format("{}:{}", function.file(), node.line));
      }
      for (const ir::Block& inner : node.blocks) visit(function, inner);
    }
  }

  const ops::OperatorTable& operators_;
  std::vector<const ir::Function*> queue_;
  std::unordered_set<const ir::Function*> seen_;
  std::map<std::string, std::vector<std::string>> locations_;
};

}  // namespace

std::vector<MissingOperator> find_missing_operators(const nn::Module& root, const ops::OperatorTable& operators) {
  Search search(operators);
  for (const auto& [path, module] : root.named_modules()) {
    const auto* instance = module.as<ir::Instance>();
    if (instance == nullptr) continue;
    search.add(*instance->cls());
    for (const Value& attribute : instance->slots()) {
      if (const ir::Instance* object = ir::Instance::find(attribute)) search.add(*object->cls());
    }
  }
  return search.finish();
}

}  // namespace rush
