#include <algorithm>

#include "base/check.h"
#include "base/context.h"
#include "core/format.h"
#include "program/module/access.h"
#include "program/module/persistence.h"
#include "program/module/tree.h"
#include "rushlight/io/weights.h"
#include "rushlight/ops/functions.h"

namespace rush::nn {
namespace {

std::vector<Member> persistent_members(const Module& module) {
  std::vector<Member> members = module.members();
  const auto list = std::ranges::find(members, kNonPersistentBuffers, &Member::name);
  const Value names = list != members.end() ? list->get() : Value();
  if (!names.is_sequence()) return members;
  std::erase_if(members, [&](const Member& member) {
    const auto names_it = [&](const Value& name) { return name.is_string() && name.string() == member.name; };
    return member.role == Member::Role::Buffer && std::ranges::any_of(names.items(), names_it);
  });
  return members;
}

/// In PyTorch's order: a module's parameters, its buffers, then its children.
Dict own_state(const Module& root) {
  std::vector<Dict::Entry> entries;
  for (const auto& [path, module] : all_paths(root)) {
    const std::vector<Member> members = persistent_members(*module);
    for (const Member::Role role : {Member::Role::Parameter, Member::Role::Buffer}) {
      for (const Member& member : members) {
        if (member.role == role && member.get().is_tensor())
          entries.emplace_back(join_path(path, member.name), member.get());
      }
    }
  }
  return Dict(std::move(entries));
}

std::string listing(std::string_view heading, const std::vector<std::string>& items, std::string_view separator) {
  return items.empty() ? "" : fmt::format("\n  {}: {}", heading, join(items, std::identity(), separator));
}

/// A checkpoint often holds the state dict beside the epoch and the optimizer's state.
std::string hint_for(const Dict& given, const Dict& own) {
  for (const auto& [key, value] : given.entries()) {
    const auto is_own = [&](const Dict::Entry& entry) { return own.find(entry.first) != nullptr; };
    if (value.is_dict() && std::ranges::any_of(value.dict().entries(), is_own)) {
      return fmt::format("\n  the state dict seems to be under the key {}: pass that entry", repr(key));
    }
  }
  return "";
}

}  // namespace

Dict Module::state_dict() const {
  const Use use(*this);
  std::vector<Dict::Entry> entries = own_state(*this).entries();
  for (auto& [name, tensor] : entries) tensor = tensor.tensor().detach();
  return Dict(std::move(entries));
}

IncompatibleKeys Module::load_state_dict(const Value& dict_or_path, bool strict) {
  const Value source = dict_or_path.is_string() ? load_weights(dict_or_path.string()) : dict_or_path;
  if (!source.is_dict()) fail("load_state_dict takes a dict of tensors or a file of one, but got {}", describe(source));
  const Dict& given = source.dict();
  const Edit edit(*this, Reach::Weights);
  const Dict own = own_state(*this);

  IncompatibleKeys keys;
  std::vector<std::string> misshapen;
  for (const auto& [name, target] : own.entries()) {
    const Value* value = given.find(name);
    if (value == nullptr) {
      // Checkpoints from before this counter existed are still about, and PyTorch lets them pass.
      if (unqualified(name.string()) != "num_batches_tracked") keys.missing_keys.push_back(name.string());
    } else if (!value->is_tensor() || value->tensor().sizes() != target.tensor().sizes() ||
               is_quantized(value->tensor().dtype()) != is_quantized(target.tensor().dtype())) {
      misshapen.push_back(
          fmt::format("{} is {}, but the module's is {}", name.string(), describe(*value), target.tensor().type()));
    }
  }
  for (const auto& [name, value] : given.entries()) {
    if (own.find(name) == nullptr) keys.unexpected_keys.push_back(rush::to_string(name));
  }
  if (!misshapen.empty() || (strict && !(keys.missing_keys.empty() && keys.unexpected_keys.empty()))) {
    fail("the state dict doesn't fit {}, so nothing was loaded{}{}{}{}", type_name(),
         listing("missing keys", keys.missing_keys, ", "), listing("unexpected keys", keys.unexpected_keys, ", "),
         listing("mis-shaped keys", misshapen, "; "), hint_for(given, own));
  }

  const ContextScope scope;
  context().grad_enabled = false;
  for (const auto& [name, target] : own.entries()) {
    if (const Value* value = given.find(name)) copy_(target.tensor(), *value);
  }
  return keys;
}

}  // namespace rush::nn
