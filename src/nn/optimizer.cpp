// What all optimizers share: groups and state.

#include <algorithm>
#include <unordered_set>

#include "base/check.h"
#include "base/settings.h"
#include "core/format.h"
#include "ops/dispatch/promotion.h"
#include "rushlight/autograd/autograd.h"
#include "rushlight/nn/optim.h"
#include "rushlight/ops/functions.h"

namespace rush::optim {
namespace {

std::function<std::vector<Tensor>()> source_of(const nn::Parameters& given) {
  const bool is_whole =
      given.module && std::ranges::equal(given, given.module->parameters(), {}, &Tensor::identity, &Tensor::identity);
  return is_whole ? Group(given.module).parameters : Group(std::vector<Tensor>(given)).parameters;
}

Tensor as_computed(const Tensor& x) { return contiguous(to(x, ops::compute_dtype(x.dtype()))); }

/// The settings that a group may have though they aren't among the optimizer's defaults.
bool is_optional(const Value& name) { return equal(name, "initial_lr") || equal(name, "maximize"); }

void require_valid(const Dict& settings) {
  for (const auto& [name, value] : settings.entries()) {
    if (value.is_number() && !(value.to_float() >= 0)) fail("the setting {} can't be {}", repr(name), repr(value));
  }
}

}  // namespace

Group::Group(const nn::Ref<>& module, Dict settings)
    : parameters([module] { return module->parameters(); }), settings(std::move(settings)) {}
Group::Group(const nn::Slot& slot, Dict settings)
    : parameters([slot] { return slot.current()->parameters(); }), settings(std::move(settings)) {}
Group::Group(const nn::Parameters& parameters, Dict settings)
    : parameters(source_of(parameters)), settings(std::move(settings)) {}
Group::Group(const std::vector<Tensor>& tensors, Dict settings)
    : parameters([tensors] { return tensors; }), settings(std::move(settings)) {}

Optimizer::Optimizer(const std::vector<Group>& groups, Dict defaults) : defaults_(std::move(defaults)) {
  for (const Group& group : groups) add_param_group(group);
}

void Optimizer::add_param_group(Group group) {
  const Dict settings(defaults_.entries());
  for (const auto& [name, value] : group.settings.entries()) {
    if (!is_optional(name)) defaults_.at(name);
    settings.set(name, value);
  }
  require_valid(settings);
  for (const Tensor& x : group.parameters())
    check(x.is_leaf(), "a {} tensor that was computed from others can't be optimised", x.type());
  group.settings = settings;
  groups_.push_back(std::move(group));
}

/// Also forgets the state of parameters that have gone.
std::vector<std::vector<Tensor>> Optimizer::current_parameters() {
  std::vector<std::vector<Tensor>> lists;
  std::unordered_set<const void*> seen;
  for (const Group& group : groups_) {
    std::erase_if(lists.emplace_back(group.parameters()),
                  [&](const Tensor& x) { return !seen.insert(x.identity()).second; });
  }
  std::erase_if(states_, [&](const auto& entry) { return !seen.contains(entry.first); });
  return lists;
}

void Optimizer::step() {
  const NoGrad no_grad;
  const SharedThreads threads;
  const std::vector<std::vector<Tensor>> lists = current_parameters();
  std::vector<Update> updates;
  for (size_t i = 0; i < lists.size(); ++i) {
    require_valid(groups_[i].settings);
    const Value* maximize = groups_[i].settings.find("maximize");
    const bool ascends = maximize != nullptr && maximize->to_bool();
    for (const Tensor& x : lists[i]) {
      if (!x.grad().defined()) continue;
      check<UnsupportedError>(is_floating(x.dtype()), "a {} parameter can't be optimised", x.type());
      auto known = states_.find(x.identity());
      if (known == states_.end()) known = states_.try_emplace(x.identity(), x, Dict()).first;
      updates.push_back({x, ascends ? -x.grad() : x.grad(), groups_[i].settings, known->second.second});
    }
  }
  update_all(updates);
}

void Optimizer::update_all(const std::vector<Update>& updates) const {
  for (const auto& [parameter, gradient, settings, state] : updates) {
    const Tensor working = as_computed(parameter);
    update(working, as_computed(gradient), settings, state);
    copy_(parameter, working);
  }
}

void Optimizer::zero_grad() {
  for (const Group& group : groups_) {
    for (const Tensor& parameter : group.parameters()) parameter.set_grad({});
  }
}

Dict Optimizer::state(const Tensor& parameter) const {
  const auto found = states_.find(parameter.identity());
  return found != states_.end() ? found->second.second : Dict();
}

void Optimizer::set_state(const Tensor& parameter, Dict state) {
  states_.insert_or_assign(parameter.identity(), std::pair(parameter, std::move(state)));
}

Dict Optimizer::state_dict() {
  const Dict states;
  const List records;
  int64_t number = 0;
  for (const std::vector<Tensor>& list : current_parameters()) {
    const Dict record(groups_[records.items().size()].settings.entries());
    record.set("params", Dims::range(number + list.size()).slice(number));
    records.edit().emplace_back(record);
    for (const Tensor& parameter : list) {
      if (const auto found = states_.find(parameter.identity()); found != states_.end())
        states.set(number, Dict(found->second.second.entries()));
      ++number;
    }
  }
  return {{"state", states}, {"param_groups", records}};
}

void Optimizer::load_state_dict(const Value& saved) {
  const std::vector<std::vector<Tensor>> lists = current_parameters();
  const std::vector<Value>& records = saved["param_groups"].items();
  check(records.size() == lists.size(), "the saved state has {} groups, but the optimizer has {}", records.size(),
        lists.size());
  decltype(states_) states;
  for (size_t i = 0; i < lists.size(); ++i) {
    const std::vector<Value>& numbers = records[i]["params"].items();
    check(numbers.size() == lists[i].size(), "group {} was saved with {} parameters, but has {}", i, numbers.size(),
          lists[i].size());
    for (const auto& [name, value] : defaults_.entries()) records[i].dict().at(name);
    for (size_t j = 0; j < numbers.size(); ++j) {
      const Value* state = saved["state"].dict().find(numbers[j]);
      if (state == nullptr) continue;
      const Tensor& parameter = lists[i][j];
      const Dict& own = states.try_emplace(parameter.identity(), parameter, Dict()).first->second.second;
      for (const auto& [name, value] : state->dict().entries()) {
        if (!value.is_tensor()) continue;
        const bool is_count = equal(name, "step");
        if (!is_count && value.tensor().sizes() != parameter.sizes()) {
          fail("the saved {} of parameter {} is {}, but the parameter is {}", repr(name), repr(numbers[j]),
               value.tensor().type(), parameter.type());
        }
        own.set(name, value.tensor().dense_copy(is_count ? DType::Float32 : ops::compute_dtype(parameter.dtype())));
      }
    }
  }
  states_ = std::move(states);
  for (size_t i = 0; i < lists.size(); ++i) {
    for (const auto& [name, value] : records[i].dict().entries()) {
      if (defaults_.find(name) != nullptr || is_optional(name)) groups_[i].settings.set(name, value);
    }
  }
}

}  // namespace rush::optim
