#include "tensordict/alignment.h"

#include <algorithm>

#include "base/check.h"
#include "core/format.h"
#include "tensordict/components.h"

namespace rush::tensordict {
namespace {

// Cycles of different lengths multiply when they are walked in step.
constexpr size_t kMostSites = size_t{1} << 22;

bool may_repeat(const TensorDict& dict, bool is_root) {
  const Node& node = *dict.node();
  return node.lazy || node.component != nullptr || (!is_root && node.parents > 1);
}

}  // namespace

Alignment::Alignment(std::span<const TensorDict> operands, Keys rule) : operands_(operands.size()), rule_(rule) {
  site_for(operands, 0, 0);
  for (size_t site = 0; site < sites_.size(); ++site) expand(site);
}

size_t Alignment::site_for(std::span<const TensorDict> nodes, size_t parent, size_t position) {
  if (std::ranges::any_of(nodes, [&](const TensorDict& dict) { return may_repeat(dict, sites_.empty()); })) {
    std::string identity;
    for (const TensorDict& dict : nodes) append_identity(*dict.node(), identity);
    const auto [known, is_new] = memo_.try_emplace(std::move(identity), sites_.size());
    has_repeats_ = has_repeats_ || !is_new;
    if (!is_new) return known->second;
    check(memo_.size() < kMostSites,
          "the cycles of these dicts differ so much that the result would have more than {} dicts", kMostSites);
  }
  nodes_.insert(nodes_.end(), nodes.begin(), nodes.end());
  sites_.push_back({keys_of(*nodes[0].node()), parent, position});
  return sites_.size() - 1;
}

void Alignment::require_same_keys(size_t site) const {
  const KeyTable& own = *sites_[site].keys;
  for (size_t operand = 1; operand < operands_; ++operand) {
    const std::shared_ptr<const KeyTable> other = keys_of(*node(site, operand).node());
    if (other.get() == &own || other->names() == own.names()) continue;
    for (const auto& [has, lacks] : {std::pair(&own, other.get()), {other.get(), &own}}) {
      const auto odd =
          std::ranges::find_if(has->names(), [&, in = lacks](const std::string& name) { return !in->find(name); });
      if (odd == has->names().end()) continue;
      NestedKey where = path_of_site(site);
      where.parts.push_back(*odd);
      fail<MissingKeyError>("the key {} is in some of the dicts, but not in all", to_string(where));
    }
  }
}

void Alignment::expand(size_t site) {
  if (rule_ == Keys::Same) require_same_keys(site);
  sites_[site].first_edge = edges_.size();
  const KeyTable& keys = *sites_[site].keys;
  const Node& first = *node(site).node();
  std::vector<TensorDict> children;
  for (size_t position = 0; position < keys.names().size(); ++position) {
    children.clear();
    for (size_t operand = 0; operand < operands_ && (first.lazy || first.items[position].is_child()); ++operand) {
      TensorDict child = child_of(*node(site, operand).node(), keys.names()[position]);
      if (child.node() != nullptr) children.push_back(std::move(child));
    }
    if (children.size() == operands_) {
      edges_.push_back({false, site_for(children, site, position)});
      continue;
    }
    edges_.push_back({true, leaves_.size()});
    leaves_.push_back({site, position});
  }
}

std::vector<bool> Alignment::cyclic_sites() const {
  std::vector<bool> cyclic(sites_.size());
  if (!has_repeats_) return cyclic;
  std::vector<std::vector<size_t>> successors(sites_.size());
  for (size_t site = 0; site < sites_.size(); ++site) {
    for (const Edge& edge : edges(site)) {
      if (!edge.is_leaf) successors[site].push_back(edge.target);
    }
  }
  for (const std::vector<size_t>& members : cyclic_components(successors)) {
    for (const size_t site : members) cyclic[site] = true;
  }
  return cyclic;
}

Item Alignment::item(size_t leaf, size_t operand) const {
  const auto [site, position] = leaves_[leaf];
  const Node& owner = *node(site, operand).node();
  Item found = owner.keys == sites_[site].keys && !owner.lazy ? owner.items[position] : item_of(owner, key(leaf));
  check(rule_ == Keys::OfFirst || found.tensor.defined(), "it is a dict in some of the operands, but not in all");
  return found;
}

std::vector<Item> Alignment::items(size_t leaf) const {
  std::vector<Item> all(operands_);
  for (size_t operand = 0; operand < operands_; ++operand) all[operand] = item(leaf, operand);
  return all;
}

NestedKey Alignment::path_of_site(size_t site) const {
  NestedKey where;
  for (; site > 0; site = sites_[site].parent)
    where.parts.push_back(sites_[sites_[site].parent].keys->names()[sites_[site].position]);
  std::ranges::reverse(where.parts);
  return where;
}

NestedKey Alignment::path(size_t leaf) const {
  NestedKey where = path_of_site(site_of(leaf));
  where.parts.push_back(key(leaf));
  return where;
}

void Alignment::for_each_leaf(FunctionRef<void(size_t)> visit) const {
  size_t leaf = 0;
  try {
    for (; leaf < leaves_.size(); ++leaf) visit(leaf);
  } catch (Error& error) {
    error.name_subject("the entry " + to_string(path(leaf)));
    throw;
  }
}

TensorDict Alignment::rebuild(const Dims& batch, FunctionRef<Item(size_t)> make_leaf) const {
  std::vector<Item> leaves(leaves_.size());
  for_each_leaf([&](size_t leaf) { leaves[leaf] = make_leaf(leaf); });

  const Dims& before = node(0).batch_size();
  std::vector<TensorDict> made;
  made.reserve(sites_.size());
  for (size_t site = 0; site < sites_.size(); ++site) {
    const Dims& own = node(site).batch_size();
    if (own.size() < before.size() || !std::equal(before.begin(), before.end(), own.begin())) {
      fail("the entry {} has the batch size {}, which doesn't start with its parent's, {}",
           to_string(path_of_site(site)), own, before);
    }
    made.push_back(
        Node::make(own.size() == before.size() ? batch : batch + own.slice(before.size()), sites_[site].keys));
  }
  for (size_t site = 0; site < sites_.size(); ++site) {
    for (const Edge& edge : edges(site))
      made[site].node()->append(edge.is_leaf ? std::move(leaves[edge.target]) : Item(made[edge.target]));
  }
  if (has_repeats_) Node::group(Node::reachable({made[0].node()}));
  for (size_t leaf = leaves_.size(); leaf-- > 0;) {
    Node& owner = *made[site_of(leaf)].node();
    if (!owner.items[leaves_[leaf].position].exists()) owner.remove(key(leaf));
  }
  return std::move(made[0]);
}

TensorDict Alignment::rearrange(const Dims& batch, FunctionRef<Tensor(const Tensor&)> function) const {
  return rebuild(batch, [&](size_t leaf) {
    Item changed = item(leaf);
    changed.tensor = function(changed.tensor);
    return changed;
  });
}

void set_backing(const TensorDict& dict, Backing backing) {
  for (Node* node : Node::reachable({dict.node()})) {
    node->backing = backing;
    node->set_locked(true);
  }
}

void inherit_backing(const TensorDict& result, const TensorDict& source) {
  if (source.node()->backing != Backing::Heap && !source.node()->lazy) set_backing(result, source.node()->backing);
}

}  // namespace rush::tensordict
