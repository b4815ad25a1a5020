#include "ir/module_tree.h"

#include <unordered_set>

namespace rush::ir {

Instance* as_module(const Value& value) {
  Instance* instance = Instance::find(value);
  return instance != nullptr && instance->cls()->is_module ? instance : nullptr;
}

std::vector<NamedModule> module_tree(const Instance& root) {
  std::vector<NamedModule> tree;
  std::vector<NamedModule> pending = {{"", &root}};
  std::unordered_set<const Instance*> seen;
  while (!pending.empty()) {
    NamedModule next = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(next.module).second) continue;
    const std::vector<Field>& fields = next.module->cls()->fields();
    for (size_t slot = fields.size(); slot-- > 0;) {
      const Instance* child = as_module(next.module->slots()[slot]);
      if (child != nullptr) pending.push_back({join_path(next.path, fields[slot].name), child});
    }
    tree.push_back(std::move(next));
  }
  return tree;
}

std::string join_path(std::string_view parent, std::string_view child) {
  return std::string(parent).append(parent.empty() || child.empty() ? "" : ".").append(child);
}

}  // namespace rush::ir
