// A model's state apart from its parameters: streams, and snapshots.
#include <algorithm>
#include <cstring>
#include <set>

#include "base/check.h"
#include "base/watchdog.h"
#include "compiler/capture/guards.h"
#include "core/conform.h"
#include "core/copy.h"
#include "core/nested.h"
#include "core/storage.h"
#include "engine/engine.h"
#include "program/ir/instance.h"
#include "program/module/access.h"
#include "program/module/cloner.h"
#include "program/module/modes.h"
#include "program/module/tree.h"
#include "rushlight/jit/script_module.h"

namespace rush {
namespace {

/// Whether it is a parameter, a module or packed weights, or a container of nothing else, as an LSTM's weights are.
bool is_stateless(const Value& value) {
  check_stack();
  if (value.is_tensor()) return value.tensor().storage()->role() == Storage::Role::Parameter;
  if (value.is_object()) return nn::as_module(value) != nullptr || ir::Instance::find(value) == nullptr;
  if (!value.is_container() || compiler::part_count(value) == 0) return false;
  for (size_t i = 0; i < compiler::part_count(value); ++i) {
    if (!is_stateless(compiler::part_of(value, i))) return false;
  }
  return true;
}

bool lie_alike(const Tensor& a, const Tensor& b) {
  return a.type() == b.type() && a.offset() == b.offset() && a.storage()->size() == b.storage()->size();
}

/// What the model changes in place is restored in place, which keeps its plans, and its views of that tensor.
bool can_overwrite(const Value& held, const Value& saved) {
  if (!held.is_tensor() || !saved.is_tensor()) return false;
  const Tensor& x = held.tensor();
  return x.dtype() == saved.tensor().dtype() && x.sizes() == saved.tensor().sizes() && !is_quantized(x.dtype()) &&
         x.storage()->access() != Storage::Access::ReadOnly && !x.requires_grad();
}

/// Whether putting `saved` in the place of `held` would change nothing, and only invalidate the plans that folded it.
bool is_as_saved(const Value& held, const Value& saved) {
  check_stack();
  if (held.kind() != saved.kind() || held.is_object()) return false;
  if (held.is_tensor()) {
    const Storage& a = *held.tensor().storage();
    const Storage& b = *saved.tensor().storage();
    return a.is_weight() && !a.is_state() && held.tensor().requires_grad() == saved.tensor().requires_grad() &&
           lie_alike(held.tensor(), saved.tensor()) &&
           (a.size() == 0 || std::memcmp(a.data(), b.data(), a.size()) == 0);
  }
  if (!held.is_dict())
    return held.is_container() ? std::ranges::equal(held.items(), saved.items(), is_as_saved)
                               : repr(held) == repr(saved);
  return std::ranges::equal(held.dict().entries(), saved.dict().entries(), [](const auto& x, const auto& y) {
    return is_as_saved(x.first, y.first) && is_as_saved(x.second, y.second);
  });
}

struct StateMember {
  std::string path;
  nn::Module* owner;
  nn::Member member;
};

/// The members that could hold state. Those of a hand-written module that are plain settings don't.
std::vector<StateMember> state_members(const nn::Module& root) {
  std::vector<StateMember> found;
  for (const auto& [path, module] : root.named_modules()) {
    for (nn::Member& member : module->members()) {
      const bool is_setting = member.role == nn::Member::Role::Attribute && module.as<ir::Instance>() == nullptr;
      if (is_setting || member.name == "training" || is_stateless(member.get())) continue;
      found.push_back({nn::join_path(path, member.name), module.get(), std::move(member)});
    }
  }
  return found;
}

/// Streams share the parameters, and the constants in the code of each file that the modules come from.
void mark_shared(const nn::Module& root) {
  const auto mark = [](const Tensor& x) { x.storage()->shared_by_streams = true; };
  for (const Tensor& parameter : root.parameters()) {
    if (nn::Parameter::backs(parameter)) mark(parameter);
  }
  std::set<const ir::Executor*> seen = {nullptr};
  for (const auto& [path, module] : root.named_modules()) {
    const auto* instance = module.as<ir::Instance>();
    if (instance == nullptr || !seen.insert(instance->executor.get()).second) continue;
    for (const Value& constant : Engine::of(*instance).file().constants) for_each_tensor(constant, mark);
  }
}

void check_paths(const Dict& snapshot, const std::vector<StateMember>& members) {
  for (const StateMember& entry : members)
    check(snapshot.find(entry.path) != nullptr, "the snapshot's entries lack '{}'", entry.path);
  if (snapshot.entries().size() == members.size()) return;
  for (const auto& [path, saved] : snapshot.entries()) {
    check(std::ranges::count(members, path.string(), &StateMember::path) > 0,
          "the snapshot's entries include '{}', which is no part of the model's state", path.string());
  }
}

}  // namespace

ScriptModule ScriptModule::stream() const {
  nn::record_other_modes(**this);
  const nn::Use use(**this);
  mark_shared(**this);
  return ScriptModule(nn::as_module(nn::Cloner(nn::Cloner::Parameters::Shared).clone(nn::as_value(*this)))->self());
}

Dict ScriptModule::snapshot() const {
  const nn::Use use(**this);
  nn::Cloner cloner(nn::Cloner::Parameters::Shared);
  Dict state;
  for (const StateMember& entry : state_members(**this)) state.set(entry.path, cloner.clone(entry.member.get()));
  return state;
}

void ScriptModule::restore(const Value& snapshot) const {
  const nn::Edit edit(**this, nn::Reach::Tree);
  const std::vector<StateMember> members = state_members(**this);
  check_paths(snapshot.dict(), members);
  nn::Cloner cloner(nn::Cloner::Parameters::Shared);
  std::vector<std::pair<const StateMember*, Value>> changes;
  std::vector<std::pair<Tensor, Tensor>> writes;
  for (const StateMember& entry : members) {
    const auto* instance = dynamic_cast<const ir::Instance*>(entry.owner);
    const Value held = entry.member.get();
    Value saved = snapshot.dict().at(entry.path);
    if (instance != nullptr && !(saved.is_none() && held.is_none())) {
      saved = conform(saved, instance->cls()->fields()[instance->slot_of(entry.member.name)].type, entry.path);
    }
    check(instance != nullptr || saved.is_tensor() || saved.is_none(), "{} must be a tensor", entry.path);
    const bool is_assigned = instance != nullptr && instance->is_state(instance->slot_of(entry.member.name));
    if (is_as_saved(held, saved)) {
      if (saved.identity() != nullptr) cloner.remember(saved, held);
    } else if (!is_assigned && can_overwrite(held, saved)) {
      writes.emplace_back(held.tensor(), saved.tensor().dense_copy(saved.tensor().dtype()));
      if (lie_alike(held.tensor(), saved.tensor())) cloner.remember(saved, held);
    } else {
      changes.emplace_back(&entry, saved);
    }
  }
  for (auto& [entry, value] : changes) value = cloner.clone(value);
  for (const auto& [target, source] : writes)
    StridedCopy(target.type(), source.type()).overwrite(target.mutable_bytes(), source.bytes());
  for (const auto& [entry, value] : changes) {
    // Otherwise plans would fold it, and be made again after each restoring.
    for_each_tensor(value, [](const Tensor& x) { x.storage()->mark_state(); });
    if (auto* instance = dynamic_cast<ir::Instance*>(entry->owner))
      instance->mark_state(instance->slot_of(entry->member.name));
    entry->member.set(value);
  }
}

}  // namespace rush
