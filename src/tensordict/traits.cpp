// The names of the batch dimensions, the device and the class of a dict.

#include <algorithm>

#include "base/check.h"
#include "core/format.h"
#include "ops/dispatch/subscript.h"
#include "rushlight/jit/devices.h"
#include "rushlight/ops/functions.h"
#include "tensordict/alignment.h"
#include "tensordict/stacks.h"

namespace rush::tensordict {
namespace {

using Names = std::vector<std::string>;

bool has_any(const Names& names) {
  return std::ranges::any_of(names, [](const std::string& name) { return !name.empty(); });
}

std::string trait(const Node& node, std::string Traits::* field) {
  const std::shared_ptr<const Traits> traits = traits_of(node);
  return traits ? *traits.*field : std::string();
}

/// Collects the names that a node takes when its first ones become `leading`. A stack passes them to its members.
void plan_names(Node& node, Names leading, std::vector<std::pair<Node*, Names>>& plan) {
  const Names before = TensorDict(&node).names();
  leading.insert(leading.end(), before.begin() + leading.size(), before.end());
  if (leading == before) return;
  for (const std::string& name : leading)
    check(name.empty() || std::ranges::count(leading, name) == 1, "two dimensions would have the name '{}'", name);
  if (!node.lazy) return void(plan.emplace_back(&node, has_any(leading) ? leading : Names()));
  check(is_stack(node), "the names of a sub-view follow from its base");
  plan.emplace_back(&node, Names{leading[node.lazy->dim]});
  leading.erase(leading.begin() + node.lazy->dim);
  for (const TensorDict& base : node.lazy->bases) plan_names(*base.node(), leading, plan);
}

}  // namespace

std::shared_ptr<const Traits> traits_of(const Node& node) {
  if (!node.lazy) return node.traits;
  const TensorDict& base = node.lazy->bases[0];
  std::shared_ptr<const Traits> inherited = traits_of(*base.node());
  if (!inherited && !node.traits) return nullptr;
  if (node.lazy->indices) {
    return moved_traits(std::move(inherited), base.batch_dims(),
                        origins_of(*node.lazy->indices, base.batch_dims(), node.batch.size()));
  }
  const auto traits = std::make_shared<Traits>(inherited ? *inherited : Traits());
  const Traits own = node.traits ? *node.traits : Traits();
  traits->folder = own.folder;
  traits->names.resize(base.batch_dims());
  traits->names.insert(traits->names.begin() + node.lazy->dim, own.names.empty() ? "" : own.names[0]);
  if (!has_any(traits->names)) traits->names.clear();
  return traits;
}

std::shared_ptr<const Traits> moved_traits(std::shared_ptr<const Traits> traits, int64_t rank, const Dims& origins) {
  if (!traits || traits->names.empty()) return traits;
  const auto moved = std::make_shared<Traits>(*traits);
  moved->names.clear();
  for (const int64_t origin : origins) moved->names.push_back(origin < 0 ? "" : traits->names[origin]);
  moved->names.insert(moved->names.end(), traits->names.begin() + rank, traits->names.end());
  if (!has_any(moved->names)) moved->names.clear();
  return moved;
}

Dims origins_of(const Indices& indices, int64_t rank, int64_t result_rank) {
  Dims origins;
  int64_t next = 0;
  int64_t tensors = 0;
  for (const Index& index : indices) {
    const auto* tensor = std::get_if<Tensor>(&index);
    if (tensor != nullptr && ++tensors > 1) return Dims::filled(result_rank, -1);
    if (!std::holds_alternative<int64_t>(index) && (tensor == nullptr || tensor->dim() > 0)) {
      const bool is_mask = tensor != nullptr && size_of(tensor->dtype()) == 1;
      if (tensor != nullptr && !is_mask) origins = origins + Dims::filled(tensor->dim() - 1, next);
      origins.push_back(is_mask || std::holds_alternative<NewAxis>(index) ? -1 : next);
    }
    next += ops::dims_taken(index);
  }
  while (next < rank) origins.push_back(next++);
  return origins.size() == result_rank ? origins : Dims::filled(result_rank, -1);
}

}  // namespace rush::tensordict

namespace rush {

using tensordict::Traits;

std::vector<std::string> TensorDict::names() const {
  const std::shared_ptr<const Traits> traits = traits_of(*node_);
  return traits && !traits->names.empty() ? traits->names : std::vector<std::string>(batch_dims());
}

void TensorDict::set_names(const std::vector<std::string>& names) const {
  check(names.size() == batch_dims(), "there are {} names for the batch size {}", names.size(), batch_size());
  std::vector<std::pair<tensordict::Node*, tensordict::Names>> plan;
  const tensordict::Alignment all(*this, tensordict::Alignment::Ragged::CommonKeys);
  for (size_t site = 0; site < all.sites().size(); ++site) tensordict::plan_names(*all.node(site).node_, names, plan);
  for (auto& [node, own] : plan) node->own_traits().names = std::move(own);
}

std::string TensorDict::device() const { return tensordict::trait(*node_, &Traits::device); }
std::string TensorDict::class_name() const { return tensordict::trait(*node_, &Traits::class_name); }
std::string TensorDict::saved_path() const { return is_memmap() ? tensordict::trait(*node_, &Traits::folder) : ""; }

void TensorDict::set_class_name(const std::string& name) const {
  if (!node_->lazy) node_->own_traits().class_name = name;
  for (const TensorDict& member : tensordicts()) member.set_class_name(name);
}

void TensorDict::set_device(const std::string& device) const {
  const std::vector<tensordict::Node*> nodes = tensordict::Node::reachable({node_});
  std::vector<std::pair<Tensor*, Tensor>> moved;
  for (tensordict::Node* node : nodes) {
    for (tensordict::Item& item : node->items) {
      if (device.empty() || !item.is_tensor()) continue;
      const Tensor there = rush::to(item.tensor, Device{device});
      check(!node->locked || there.identity() == item.tensor.identity(),
            "the TensorDict is locked. Call unlock_ first");
      moved.emplace_back(&item.tensor, there);
    }
  }
  for (auto& [place, tensor] : moved) *place = std::move(tensor);
  for (tensordict::Node* node : nodes) node->own_traits().device = device;
}

}  // namespace rush
