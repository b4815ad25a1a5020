#include "rushlight/nn/tensordict_module.h"

#include <algorithm>

#include "base/check.h"
#include "core/format.h"
#include "program/ir/instance.h"
#include "program/module/tree.h"
#include "rushlight/nn/containers.h"

namespace rush::nn {

TensorDict TensorDictModule::forward(const TensorDict& dict) {
  Arguments inputs;
  for (const NestedKey& key : in_keys) inputs.add(dict.get(key));
  const Value result = module.call(inputs);
  const std::optional<TensorDict> named =
      result.is_dict() || (out_keys.size() > 1 && result.is_object()) ? TensorDict::held_by(result) : std::nullopt;
  const std::vector<Value> outputs = result.is_tuple() ? result.items() : std::vector{result};
  check(named || outputs.size() == out_keys.size(), "the module gave {} results for {} out keys", outputs.size(),
        out_keys.size());
  // Collected first, so that a result that doesn't fit leaves the dict as it was.
  const TensorDict made(dict.batch_size());
  for (size_t i = 0; i < out_keys.size(); ++i) {
    if (out_keys[i] != NestedKey("_")) made.set(out_keys[i], named ? named->get(out_keys[i]) : outputs[i]);
  }
  return dict.update(made);
}

TensorDictSequential::TensorDictSequential(const std::vector<Ref<>>& modules) : module(ModuleList()) {
  const auto note = [&](const auto& step) {
    for (const NestedKey& key : step.in_keys) {
      if (std::ranges::count(in_keys, key) + std::ranges::count(out_keys, key) == 0) in_keys.push_back(key);
    }
    for (const NestedKey& key : step.out_keys) {
      std::erase(out_keys, key);
      if (key != NestedKey("_")) out_keys.push_back(key);
    }
  };
  for (const Ref<>& step : modules) {
    module.as<ModuleList>()->append(step);
    if (const auto* single = step.as<TensorDictModule>()) note(*single);
    if (const auto* several = step.as<TensorDictSequential>()) note(*several);
  }
}

TensorDict TensorDictSequential::forward(const TensorDict& dict) {
  TensorDict passed = dict;
  for (const auto& [name, step] : module->named_children()) passed = Unbox<TensorDict>::from(step(passed));
  return passed;
}

TensorDict from_module(const Ref<>& module) {
  TensorDict tensors;
  for (const Member& member : module->members()) {
    const Value value = member.get();
    if (value.is_tensor() && member.role != Member::Role::Attribute) tensors.set(member.name, value);
    if (member.role != Member::Role::Child || value.is_none()) continue;
    if (const TensorDict below = from_module(as_module(value)->self()); !below.keys().empty())
      tensors.set(member.name, below);
  }
  return tensors;
}

TensorDict to_module(const TensorDict& tensors, const Ref<>& module) {
  TensorDict before;
  const TensorDict own = from_module(module);
  const std::vector<std::pair<NestedKey, Value>> given = tensors.items(true, true);
  for (const auto& [key, value] : given) before.set(key, own.tensor(key));
  for (const auto& [key, value] : given) {
    Ref<> owner = module;
    for (const std::string& name : std::span(key.parts).first(key.parts.size() - 1)) owner = owner->get_submodule(name);
    // Not as a Parameter, which would cut it off from what it was computed from.
    if (auto* instance = owner.as<ir::Instance>()) {
      instance->set(instance->slot_of(key.parts.back()), value);
    } else {
      find_member(*owner, key.parts.back())->set(value);
    }
  }
  return before;
}

}  // namespace rush::nn
