#include "tensordict/alignment.h"

#include <algorithm>

#include "base/check.h"
#include "core/format.h"
#include "tensordict/components.h"
#include "tensordict/stacks.h"

namespace rush::tensordict {
namespace {

// Cycles of different lengths multiply when they are walked in step.
constexpr size_t kMostSites = size_t{1} << 22;

bool may_repeat(const TensorDict& dict, bool is_root) {
  const Node& node = *dict.node();
  return node.lazy || node.component != nullptr || (!is_root && node.parents > 1);
}

bool holds_ragged(const TensorDict& dict) { return dict.node()->lazy && is_ragged(*dict.node()); }

/// An operand with the batch dimensions of a stack, up to the one that it is stacked along. A dict has none at first.
TensorDict beside_stack(const TensorDict& operand, const TensorDict& stack, int64_t dim) {
  if (operand.batch_dims() <= dim) {
    TensorDict deeper = operand.clone(/*recurse=*/false);
    deeper.set_batch_size(stack.batch_size().slice(0, dim + 1));
    return deeper;
  }
  check(operand.batch_size()[dim] == stack.batch_size()[dim], "the batch sizes {} and {} differ", stack.batch_size(),
        operand.batch_size());
  return operand;
}

}  // namespace

Alignment::Alignment(std::span<const TensorDict> operands, Keys rule, Ragged ragged)
    : operands_(operands.size()), rule_(rule), ragged_(ragged) {
  if (rule == Keys::Lenient) absent_.emplace();
  constexpr size_t kUsualSize = 16;  // Growing to this from nothing would take as long as the walk.
  nodes_.reserve(std::max(kUsualSize, operands_));
  sites_.reserve(kUsualSize);
  edges_.reserve(2 * kUsualSize);
  leaves_.reserve(2 * kUsualSize);
  site_for(operands, 0, 0);
  std::vector<TensorDict> children;
  for (size_t site = 0; site < sites_.size(); ++site) expand(site, children);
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

bool Alignment::expand_members(size_t site) {
  const std::span<const TensorDict> own = std::span(nodes_).subspan(site * operands_, operands_);
  const auto stack = std::ranges::find_if(own, [&](const TensorDict& dict) {
    return ragged_ == Ragged::AllByMember ? is_stack(*dict.node()) : holds_ragged(dict);
  });
  if (stack == own.end()) return false;
  const int64_t dim = sites_[site].stack_dim = stack->node()->lazy->dim;
  const int64_t count = stack->batch_size()[dim];
  std::vector<TensorDict> wholes;
  for (const TensorDict& operand : own) wholes.push_back(beside_stack(operand, *stack, dim));
  const auto numbers = std::make_shared<KeyTable>();
  sites_[site].keys = numbers;
  for (int64_t position = 0; position < count; ++position) {
    std::vector<TensorDict> members = wholes;
    for (TensorDict& member : members) member = member_at(member, dim, position);
    numbers->add(std::to_string(position));
    edges_.push_back({false, site_for(members, site, position)});
  }
  return true;
}

void Alignment::expand(size_t site, std::vector<TensorDict>& children) {
  sites_[site].first_edge = edges_.size();
  if ((ragged_ == Ragged::ByMember || ragged_ == Ragged::AllByMember) && expand_members(site)) return;
  if (rule_ == Keys::Same) require_same_keys(site);
  const KeyTable& keys = *sites_[site].keys;
  const Node& first = *node(site).node();
  const bool is_in_step = !first.lazy && first.removed == 0;
  for (size_t position = 0; position < keys.names().size(); ++position) {
    children.clear();
    for (size_t operand = 0; operand < operands_ && (!is_in_step || first.items[position].is_child()); ++operand) {
      TensorDict child = is_in_step && operand == 0 ? first.items[position].child
                                                    : child_of(*node(site, operand).node(), keys.names()[position]);
      if (child.node() == nullptr && (operand == 0 || !absent_)) break;
      children.push_back(child.node() != nullptr ? std::move(child) : *absent_);
    }
    if (children.size() == operands_ && (ragged_ != Ragged::Whole || std::ranges::none_of(children, holds_ragged))) {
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
  check(found.exists() || (operand > 0 && rule_ != Keys::Same), "it was removed meanwhile");
  check(!found.is_child() || rule_ == Keys::OfFirst || ragged_ == Ragged::Whole,
        "it is a dict in some of the operands, but not in all");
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

/// A stack needs its members first, and no cycle passes through one.
void Alignment::make_stack(size_t site, int64_t added_dims, std::vector<TensorDict>& made) const {
  if (made[site].node() != nullptr) return;
  std::vector<TensorDict> members;
  for (const Edge& edge : edges(site)) {
    make_stack(edge.target, added_dims, made);
    members.push_back(made[edge.target]);
  }
  made[site] = restacked(*node(site).node(), members, sites_[site].stack_dim + added_dims);
}

TensorDict Alignment::rebuild(const Dims& batch, FunctionRef<Item(size_t)> make_leaf, const Dims* origins) const {
  const Dims& before = node(0).batch_size();
  const bool is_resized = batch != before;
  for (const Site& site : sites_) {
    check<UnsupportedError>(!is_resized || site.stack_dim < 0 || site.stack_dim >= before.size(),
                            "the members of a lazy stack differ, so this can't change its batch size");
  }
  std::vector<Item> leaves(leaves_.size());
  for_each_leaf([&](size_t leaf) { leaves[leaf] = make_leaf(leaf); });

  std::vector<TensorDict> made;
  made.reserve(sites_.size());
  bool has_stacks = false;
  for (size_t site = 0; site < sites_.size(); ++site) {
    const Node& own = *node(site).node();
    if (sites_[site].stack_dim >= 0) {
      made.emplace_back(static_cast<Node*>(nullptr));
      has_stacks = true;
      continue;
    }
    const bool has_more = is_resized && own.batch.size() > before.size();
    made.push_back(Node::make(has_more     ? batch + own.batch.slice(before.size())
                              : is_resized ? batch
                                           : own.batch,
                              sites_[site].keys));
    if (is_resized &&
        (own.batch.size() < before.size() || !std::equal(before.begin(), before.end(), own.batch.begin()))) {
      fail("the entry {} has the batch size {}, which doesn't start with its parent's, {}",
           to_string(path_of_site(site)), own.batch, before);
    }
    if (own.lazy || own.traits) {
      std::shared_ptr<const Traits>& traits = made.back().node()->traits = traits_of(own);
      if (origins != nullptr) traits = moved_traits(traits, before.size(), *origins);
      if (origins == nullptr && batch.size() != before.size())
        traits = moved_traits(traits, before.size(), Dims::filled(batch.size(), -1));
    }
  }
  for (size_t site = 0; has_stacks && site < sites_.size(); ++site)
    make_stack(site, batch.size() - before.size(), made);
  for (size_t site = 0; site < sites_.size(); ++site) {
    if (sites_[site].stack_dim >= 0) continue;
    for (const Edge& edge : edges(site))
      made[site].node()->append(edge.is_leaf ? std::move(leaves[edge.target]) : Item(made[edge.target]));
  }
  if (has_repeats_) {
    std::vector<Node*> nodes(made.size());
    std::ranges::transform(made, nodes.begin(), &TensorDict::node);
    Node::group(nodes);
  }
  return std::move(made[0]);
}

void set_backing(const TensorDict& dict, Backing backing) {
  for (Node* node : Node::reachable({dict.node()})) {
    node->backing = backing;
    node->set_locked(true);
  }
}

void inherit_backing(const TensorDict& result, const TensorDict& source) {
  const Backing backing = source.node()->backing;
  if ((backing == Backing::Shared || backing == Backing::Files) && !source.node()->lazy) set_backing(result, backing);
}

}  // namespace rush::tensordict
