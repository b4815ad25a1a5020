#include "program/module/tree.h"

#include <algorithm>
#include <atomic>
#include <ranges>
#include <unordered_set>

#include "base/check.h"
#include "program/module/access.h"

namespace rush::nn {
namespace {

std::atomic<uint64_t> rearrangement_count{0};

/// Parents first. `enters` says whether to list a module and go below it.
template <typename Enters>
Named<Ref<>> walk(const Module& root, const Enters& enters) {
  const Use use(root);
  Named<Ref<>> tree;
  Named<Ref<>> pending = {{"", root.self()}};
  while (!pending.empty()) {
    auto [path, module] = std::move(pending.back());
    pending.pop_back();
    if (!enters(path, *module)) continue;
    const Named<Ref<>> children = module->named_children();
    for (const auto& [name, child] : std::views::reverse(children)) {
      pending.emplace_back(join_path(path, name), child);
    }
    tree.emplace_back(std::move(path), std::move(module));
  }
  return tree;
}

Named<Tensor> tensors_with_role(const Module& root, Member::Role role, bool recurse) {
  const Use use(root, recurse ? Reach::Tree : Reach::Own);
  Named<Tensor> tensors;
  std::unordered_set<const void*> seen;
  for (const auto& [path, module] : recurse ? root.named_modules() : Named<Ref<>>{{"", root.self()}}) {
    for (const Member& member : module->members()) {
      if (member.role != role) continue;
      const Value value = member.get();
      if (value.is_tensor() && seen.insert(value.identity()).second) {
        tensors.emplace_back(join_path(path, member.name), value.tensor());
      }
    }
  }
  return tensors;
}

std::vector<Tensor> without_names(const Named<Tensor>& named) {
  std::vector<Tensor> tensors;
  tensors.reserve(named.size());
  for (const auto& [name, tensor] : named) tensors.push_back(tensor);
  return tensors;
}

}  // namespace

std::string join_path(std::string_view parent, std::string_view child) {
  return std::string(parent).append(parent.empty() || child.empty() ? "" : ".").append(child);
}

bool is_forward(std::string_view method) {
  if (!method.starts_with("forward")) return method == "__call__";
  method.remove_prefix(method.starts_with("forward__") ? 9 : 7);
  return method.find_first_not_of("0123456789") == std::string_view::npos;
}

std::optional<Member> find_member(const Module& module, std::string_view name) {
  for (Member& member : module.members()) {
    if (member.name == name) return std::move(member);
  }
  return std::nullopt;
}

Named<Ref<>> all_paths(const Module& root) {
  // Shared children can multiply paths without end, and a file could even hold a module that contains itself.
  constexpr size_t kMostPathBytes = size_t{1} << 28;
  size_t bytes = 0;
  return walk(root, [&](const std::string& path, const Module&) {
    bytes += path.size() + sizeof(std::string);
    check(bytes < kMostPathBytes, "the module has too many paths to list. Does it contain itself?");
    return true;
  });
}

uint64_t rearrangements() { return rearrangement_count.load(std::memory_order_relaxed); }
void note_rearrangement() { rearrangement_count.fetch_add(1, std::memory_order_relaxed); }

std::map<const Module*, std::string> paths_by_module(const Module& root) {
  std::map<const Module*, std::string> paths;
  for (auto& [path, module] : root.named_modules()) paths.emplace(module.get(), std::move(path));
  return paths;
}

Named<Ref<>> Module::named_modules() const {
  std::unordered_set<const Module*> seen;
  return walk(*this, [&](const std::string&, const Module& module) { return seen.insert(&module).second; });
}

Named<Ref<>> Module::named_children() const {
  const Use use(*this, Reach::Own);
  Named<Ref<>> children;
  for (Member& member : members()) {
    if (member.role != Member::Role::Child) continue;
    if (Module* child = as_module(member.get())) children.emplace_back(std::move(member.name), child->self());
  }
  return children;
}

Named<Tensor> Module::named_parameters(bool recurse) const {
  return tensors_with_role(*this, Member::Role::Parameter, recurse);
}
Named<Tensor> Module::named_buffers(bool recurse) const {
  return tensors_with_role(*this, Member::Role::Buffer, recurse);
}
Parameters Module::parameters(bool recurse) const {
  return {without_names(named_parameters(recurse)), recurse ? self() : Ref<>()};
}
std::vector<Tensor> Module::buffers(bool recurse) const { return without_names(named_buffers(recurse)); }

}  // namespace rush::nn
