#include <algorithm>
#include <numeric>

#include "base/check.h"
#include "core/format.h"
#include "program/module/access.h"
#include "program/module/properties.h"
#include "program/module/tree.h"
#include "rushlight/module/extension.h"

namespace rush::nn {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      diagonal = std::exchange(row[j + 1], std::min({row[j + 1] + 1, row[j] + 1, diagonal + (c == b[j] ? 0 : 1)}));
    }
  }
  return row.back();
}

[[noreturn]] void refuse_path(const Module& root, std::string_view path) {
  constexpr size_t kMostSuggested = 3;
  if (root.has_attr(path)) fail("'{}' is {}, not a module", path, describe(root.attr(path)));
  std::vector<std::pair<size_t, std::string>> ranked;
  for (const auto& [other, module] : root.named_modules()) {
    if (other.empty()) continue;
    ranked.emplace_back(other.ends_with("." + std::string(path)) ? 0 : edit_distance(path, other), other);
  }
  check(!ranked.empty(),
        "{} has no submodule '{}', nor any other. If the model was frozen, freezing erased them: use it unfrozen",
        root.type_name(), path);
  std::ranges::stable_sort(ranked, {}, &std::pair<size_t, std::string>::first);
  ranked.resize(std::min(ranked.size(), kMostSuggested));
  fail("{} has no submodule '{}'. Did you mean {}?", root.type_name(), path,
       join(ranked, [](const auto& entry) { return "'" + entry.second + "'"; }, " or "));
}

/// The way down to a child's slot, which may be empty.
struct Route {
  std::vector<Module*> owners;  // The root first.
  std::vector<std::string> names;
  Member slot;
};

Route route_to(const Module& root, std::string_view path) {
  Route route{.owners = {root.self().get()}};
  for (std::string_view rest = path;;) {
    std::optional<Member> member = find_member(*route.owners.back(), rest);
    if (!member) member = find_member(*route.owners.back(), rest.substr(0, rest.find('.')));
    if (!member || member->role != Member::Role::Child) refuse_path(root, path);
    route.names.push_back(member->name);
    route.slot = *member;
    if (member->name.size() == rest.size()) return route;
    rest.remove_prefix(member->name.size() + 1);
    route.owners.push_back(as_module(member->get()));
    if (route.owners.back() == nullptr) refuse_path(root, path);
  }
}

Arity arity_of(const Module& module) {
  const std::shared_ptr<Extension>& extension = module.extension();
  return extension && extension->overrides_forward() ? extension->arity() : module.arity();
}

std::string count_of(const Arity& arity) {
  const std::string range = arity.least == arity.most   ? std::to_string(arity.least)
                            : arity.most == Arity::kAny ? fmt::format("{} or more", arity.least)
                                                        : fmt::format("{} to {}", arity.least, arity.most);
  return range + (arity.most == 1 && arity.least == 1 ? " argument" : " arguments");
}

/// Code that never calls a module works with its parts, so the new one needs those parts, and no further children.
void check_parts(std::string_view name, const Module& old, const Module& replacement, const Uses& uses) {
  for (const std::string& read : uses.reads) {
    check(replacement.has_attr(read) || has_property(replacement, read),
          "the model doesn't call '{}' but reads its '{}', which the new {} lacks", name, read,
          replacement.type_name());
  }
  const auto is_read = [&](const auto& child) { return uses.reads.contains(child.first); };
  if (std::ranges::none_of(old.named_children(), is_read)) return;
  for (const auto& [child, module] : replacement.named_children()) {
    check(old.has_attr(child), "the model calls the children of '{}' by name, so it would never call a new '{}'", name,
          child);
  }
}

/// `torch.jit.trace` reads a tied weight from just one of its holders, whichever of them the code meant.
void check_tied_reads(const Module& root, std::string_view path, const Module& old, const Module& replacement,
                      const Uses& uses) {
  if (!uses.reads.contains("weight") || !has_property(replacement, "weight") || !old.has_attr("weight")) return;
  const Tensor weight = old.attr("weight").tensor();
  for (const auto& [other, module] : root.named_modules()) {
    for (const auto& [name, parameter] : module->named_parameters(false)) {
      const bool is_tied = parameter.storage() == weight.storage() && parameter.offset() == weight.offset();
      check<UnsupportedError>(
          !is_tied || module.get() == &old,
          "the model reads the weight of '{}', which is tied to '{}'. Its code may mean either, and the new {} would "
          "change only one",
          path, join_path(other, name), replacement.type_name());
    }
  }
}

}  // namespace

void check_replacement(const Module* owner, std::string_view name, const Module* old, const Ref<>& replacement,
                       const Uses& uses) {
  check(static_cast<bool>(replacement), "'{}' can't be set to a handle that holds no module", name);
  for (const auto& [path, module] : replacement->named_modules()) {
    check(module.get() != owner, "the new '{}' holds the module that it would be part of", name);
  }
  if (old == nullptr || old == replacement.get()) return;
  check<UnsupportedError>(uses.erased_by.empty(),
                          "'{}' can't be replaced, because {} left no call of it in the model's code. Replace a module "
                          "above or below it, or change the model in PyTorch and save it again",
                          name, uses.erased_by);
  const Arity takes = arity_of(*replacement);
  for (const size_t given : uses.calls) {
    if (given >= takes.least && given <= takes.most) continue;
    fail("the model calls '{}' with {}, but the new {} takes {}{}", name, count_of({given, given}),
         replacement->type_name(), count_of(takes),
         given == 0 ? ". A trace drops the arguments that a module only passes on: wrap the model instead" : "");
  }
  if (!uses.calls.empty()) return;
  check_parts(name, *old, *replacement, uses);
  const Arity took = arity_of(*old);
  if (std::max(took.least, takes.least) > std::min(took.most, takes.most)) {
    fail("'{}' takes {}, but the new {} takes {}", name, count_of(took), replacement->type_name(), count_of(takes));
  }
}

Ref<> Module::get_submodule(std::string_view path) const {
  if (path.empty()) return self();
  const Use use(*this, reach_of(path));
  const Module* module = as_module(route_to(*this, path).slot.get());
  return module != nullptr ? module->self() : Ref<>();
}

Ref<> Module::replace_module(std::string_view path, const Ref<>& module) {
  Value old;  // Its destructor may be the user's code, so it outlives the edit.
  const Edit edit(*this, reach_of(path));
  const Route route = route_to(*this, path);
  const Edit edit_of_owner(*route.owners.back(), Reach::Own);
  Uses uses;
  for (size_t depth = 0; depth < route.owners.size(); ++depth) {
    route.owners[depth]->find_uses(join(std::span(route.names).subspan(depth), std::identity(), "."), uses);
  }
  old = route.slot.get();
  check_replacement(route.owners.back(), path, as_module(old), module, uses);
  if (const Module* replaced = as_module(old)) check_tied_reads(*this, path, *replaced, *module, uses);
  Ref<> result = module;  // `module` may refer to a member of the old one.
  route.slot.set(as_value(result));
  route.owners.back()->touch();
  note_rearrangement();
  return result;
}

}  // namespace rush::nn
