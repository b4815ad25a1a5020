// Changes in place to the batch sizes and the keys of a dict and of those below it.

#include <algorithm>

#include "base/check.h"
#include "core/format.h"
#include "tensordict/alignment.h"
#include "tensordict/changes.h"
#include "tensordict/stacks.h"

namespace rush {
namespace {

using tensordict::Alignment;
using tensordict::Changes;
using tensordict::Item;
using tensordict::Node;

void require_own_batch(const Node& node) {
  check(!node.lazy, "the batch size of a lazy stack or a sub-view follows from its bases. Call to_tensordict first");
}

/// For a batch size that the entries have been checked against.
void resize(Node& node, const Dims& batch) {
  for (Item& item : node.items) {
    if (item.palette && item.is_uniform()) item = item.spread(batch);
  }
  node.batch = batch;
  if (node.traits && !node.traits->names.empty()) node.own_traits().names.resize(batch.size());
}

/// Shortens `shared` to what it has in common with the start of `sizes`. Tells whether that changed it.
bool narrow_to(std::optional<Dims>& shared, const Dims& sizes) {
  const int64_t length = shared ? std::ranges::mismatch(*shared, sizes).in1 - shared->begin() : sizes.size();
  if (shared && length == shared->size()) return false;
  shared = sizes.slice(0, length);
  return true;
}

/// Calls `pass_up` with each edge between sites, children first, until it reports no change. A cycle takes some laps.
void settle(const Alignment& all, FunctionRef<bool(size_t parent, size_t child)> pass_up) {
  for (bool changed = true; std::exchange(changed, false);) {
    for (size_t site = all.sites().size(); site-- > 0;) {
      for (const Alignment::Edge& edge : all.edges(site)) {
        if (!edge.is_leaf && pass_up(site, edge.target)) changed = true;
      }
    }
  }
}

}  // namespace

void TensorDict::set_batch_size(const Dims& batch_size) const {
  require_own_batch(*node_);
  const TensorDict valid(batch_size);
  // The dicts of a cycle change together, and a child that would be left with fewer dimensions follows.
  const Alignment all(*this, Alignment::Ragged::CommonKeys);
  std::vector<bool> changes(all.sites().size());
  changes[0] = true;
  for (size_t site = 1; site < changes.size(); ++site) {
    const Node& node = *all.node(site).node_;
    const bool follows = (node.component != nullptr && node.component == node_->component) ||
                         (!node.lazy && node.batch.size() < batch_size.size());
    changes[site] = changes[all.sites()[site].parent] && follows;
  }
  for (size_t site = 0; site < changes.size(); ++site) {
    for (size_t i = 0; changes[site] && i < all.edges(site).size(); ++i) {
      const std::string& key = all.sites()[site].keys->names()[i];
      const Item& item = *all.node(site).node_->find(key);
      if (item.is_child() ? changes[all.edges(site)[i].target] : item.palette && item.is_uniform()) continue;
      try {
        require_batch(item, batch_size);
      } catch (Error& error) {
        NestedKey path = all.path_of_site(site);
        path.parts.push_back(key);
        error.name_subject("the entry " + to_string(path));
        throw;
      }
    }
  }
  for (size_t site = 0; site < changes.size(); ++site) {
    if (changes[site]) resize(*all.node(site).node_, batch_size);
  }
}

const TensorDict& TensorDict::auto_batch_size_(std::optional<int64_t> batch_dims) const {
  require_own_batch(*node_);
  check(batch_dims.value_or(0) >= 0, "the number of batch dimensions can't be negative");
  const Alignment all(*this, Alignment::Ragged::CommonKeys);
  const auto limited = [&](const Dims& sizes) {
    const int64_t known = std::ranges::find(sizes, -1) - sizes.begin();
    return sizes.slice(0, std::min(known, batch_dims.value_or(known)));
  };
  std::vector<std::optional<Dims>> shared(all.sites().size());
  for (size_t site = 0; site < shared.size(); ++site) {
    const Node& node = *all.node(site).node_;
    if (node.lazy) shared[site] = limited(node.batch);
    for (const Item& item : node.items) {
      if (item.is_tensor() || (item.palette && !item.is_uniform()))
        narrow_to(shared[site], limited(item.tensor.sizes()));
    }
  }
  settle(all, [&](size_t parent, size_t child) { return shared[child] && narrow_to(shared[parent], *shared[child]); });
  for (size_t site = 0; site < shared.size(); ++site) {
    // A dict with no tensors follows its parent.
    if (!shared[site]) shared[site] = site == 0 ? limited(batch_size()) : shared[all.sites()[site].parent];
    if (!all.node(site).node_->lazy) resize(*all.node(site).node_, *shared[site]);
  }
  return *this;
}

bool TensorDict::is_empty() const { return Alignment(*this).leaf_count() == 0; }

const TensorDict& TensorDict::filter_empty_() const {
  const Alignment all(*this);
  std::vector<bool> has_leaves(all.sites().size());
  for (size_t leaf = 0; leaf < all.leaf_count(); ++leaf) has_leaves[all.site_of(leaf)] = true;
  settle(all, [&](size_t parent, size_t child) {
    if (has_leaves[parent] || !has_leaves[child]) return false;
    has_leaves[parent] = true;
    return true;
  });
  Changes changes;
  for (size_t site = 0; site < has_leaves.size(); ++site) {
    if (all.sites()[site].stack_dim >= 0) continue;
    auto key = all.sites()[site].keys->names().begin();
    for (const Alignment::Edge& edge : all.edges(site)) {
      if (!edge.is_leaf && !has_leaves[edge.target]) changes.remove(all.node(site), *key);
      ++key;
    }
  }
  changes.commit();
  return *this;
}

const TensorDict& TensorDict::assign(const TensorDict& source) const {
  const Alignment both(std::vector{source, *this}, Alignment::Keys::OfFirst, Alignment::Ragged::Whole);
  if (is_ragged(*node_) || is_ragged(*source.node_)) {
    check<UnsupportedError>(stack_dim() == source.stack_dim() && batch_size() == source.batch_size(),
                            "the members of a lazy stack differ, so this can't be done in place");
    check(!is_locked(), "the TensorDict is locked. Call unlock_ first");
    for (size_t i = 0; i < node_->lazy->bases.size(); ++i) node_->lazy->bases[i].assign(source.node_->lazy->bases[i]);
    return *this;
  }
  // Lazy dicts pass their changes on, with the usual checks. The others take theirs along with a new batch size.
  Changes changes;
  const auto is_shared = [&](size_t site) { return both.node(site).node_ == both.node(site, 1).node_; };
  std::unordered_map<const Node*, size_t> seen;
  std::vector<std::shared_ptr<const tensordict::Traits>> traits;
  for (size_t site = 0; site < both.sites().size(); ++site) {
    const TensorDict& own = both.node(site, 1);
    traits.push_back(traits_of(*both.node(site).node_));
    if (is_shared(site)) continue;
    check(!own.is_locked(), "the TensorDict is locked. Call unlock_ first");
    check(seen.emplace(own.node_, site).second, "one dict lies under several keys, and would be changed in two ways");
    if (own.batch_size() != both.node(site).batch_size()) require_own_batch(*own.node_);
  }
  std::vector<Item> leaves;
  both.for_each_leaf([&](size_t leaf) {
    const TensorDict& own = both.node(both.site_of(leaf), 1);
    leaves.push_back(both.item(leaf));
    if (own.node_->lazy && !is_shared(both.site_of(leaf))) changes.bind(own, both.key(leaf), leaves.back());
  });
  for (size_t site = 0; site < both.sites().size(); ++site) {
    const std::shared_ptr<const tensordict::KeyTable> keys = keys_of(*both.node(site, 1).node_);
    for (const std::string& key : keys->names()) {
      if (!both.sites()[site].keys->find(key)) changes.remove(both.node(site, 1), key);
    }
  }
  changes.commit();
  for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    Node& own = *both.node(both.site_of(leaf), 1).node_;
    if (!own.lazy && !is_shared(both.site_of(leaf))) own.put(both.key(leaf), std::move(leaves[leaf]));
  }
  for (size_t site = 0; site < both.sites().size(); ++site) {
    Node& own = *both.node(site, 1).node_;
    if (own.lazy || is_shared(site)) continue;
    own.batch = both.node(site).batch_size();
    own.traits = traits[site];
  }
  return *this;
}

}  // namespace rush
