#include "tensordict/node.h"

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "base/check.h"
#include "core/format.h"
#include "tensordict/components.h"

namespace rush::tensordict {
namespace {

constexpr size_t kFewKeys = 8;

}  // namespace

std::optional<size_t> KeyTable::find(const std::string& name) const {
  if (!slots_.empty()) {
    const size_t held = slots_[slot_of(name)];
    return held == 0 ? std::nullopt : std::optional(held - 1);
  }
  const auto found = std::ranges::find(names_, name);
  return found == names_.end() ? std::nullopt : std::optional<size_t>(found - names_.begin());
}

void KeyTable::add(std::string name) {
  names_.push_back(std::move(name));
  if (slots_.size() < 2 * names_.size()) return index();
  slots_[slot_of(names_.back())] = names_.size();
}

void KeyTable::erase(size_t position) {
  names_.erase(names_.begin() + position);
  index();
}

size_t KeyTable::slot_of(const std::string& name) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = std::hash<std::string>()(name) & mask;
  while (slots_[slot] != 0 && names_[slots_[slot] - 1] != name) slot = (slot + 1) & mask;
  return slot;
}

void KeyTable::index() {
  slots_.assign(names_.size() > kFewKeys ? std::bit_ceil(4 * names_.size()) : 0, 0);
  for (size_t i = 0; !slots_.empty() && i < names_.size(); ++i) slots_[slot_of(names_[i])] = i + 1;
}

TensorDict Node::make(Dims batch, std::shared_ptr<const KeyTable> keys) {
  check(std::ranges::all_of(batch, [](int64_t size) { return size >= 0; }), "the batch size {} is negative", batch);
  TensorDict handle(new Node());
  handle.node_->batch = std::move(batch);
  handle.node_->keys = keys ? std::move(keys) : std::make_shared<KeyTable>();
  handle.node_->items.reserve(handle.node_->keys->names().size());
  return handle;
}

TensorDict Node::make_lazy(Dims batch, Lazy lazy) {
  TensorDict handle = make(std::move(batch));
  for (const TensorDict& base : lazy.bases) ++base.node_->parents;
  handle.node_->lazy = std::make_unique<Lazy>(std::move(lazy));
  return handle;
}

std::vector<Node*> Node::reachable(std::vector<Node*> starts) {
  std::unordered_set<const Node*> seen;
  std::erase_if(starts, [&](const Node* node) { return !seen.insert(node).second; });
  const auto reach = [&](const TensorDict& next) {
    if (next.node_ != nullptr && seen.insert(next.node_).second) starts.push_back(next.node_);
  };
  for (size_t done = 0; done < starts.size();) {
    const Node& node = *starts[done++];
    for (const Item& item : node.items) reach(item.child);
    if (node.lazy) std::ranges::for_each(node.lazy->bases, reach);
  }
  return starts;
}

void Node::group(const std::vector<Node*>& nodes) {
  std::unordered_map<const Node*, size_t> numbers;
  for (const Node* node : nodes) numbers.emplace(node, numbers.size());
  std::vector<std::vector<size_t>> successors(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Item& item : nodes[i]->items) {
      if (const auto found = numbers.find(item.child.node_); found != numbers.end())
        successors[i].push_back(found->second);
    }
  }
  for (const std::vector<size_t>& members : cyclic_components(successors)) {
    auto* component = new Component();
    for (const size_t member : members) component->members.emplace_back(nodes[member])->component = component;
    for (const size_t member : members) {
      const auto is_inside = [&](size_t target) { return nodes[target]->component == component; };
      component->references += nodes[member]->references - std::ranges::count_if(successors[member], is_inside);
    }
  }
}

std::vector<Node*> Node::dissolve(Component* component) {
  const std::unique_ptr<Component> owned(component);
  for (Node* member : owned->members) member->component = nullptr;
  return std::move(owned->members);
}

void Node::retain() {
  ++references;
  if (component != nullptr) ++component->references;
}

// A loop, since destructors that called each other would overflow the stack on a long chain.
void Node::release(Node* node) {
  std::vector<Node*> pending;
  while (true) {
    Component* const shared = node->component;
    const bool was_last = --node->references == 0;
    if (shared != nullptr && --shared->references == 0) {
      for (Node* member : dissolve(shared)) member->surrender(pending);
    } else if (shared == nullptr && was_last) {
      node->surrender(pending);
      delete node;
    }
    if (pending.empty()) return;
    node = pending.back();
    pending.pop_back();
  }
}

/// Hands over the references that its edges hold.
void Node::surrender(std::vector<Node*>& pending) {
  for (Item& item : items) {
    count_edge(item, -1);
    if (item.is_child()) pending.push_back(std::exchange(item.child.node_, nullptr));
  }
  if (!lazy) return;
  for (const TensorDict& base : lazy->bases) {
    --base.node_->parents;
    pending.emplace_back(base.node_)->retain();
  }
  lazy = nullptr;
}

void Node::count_edge(const Item& item, int change) const {
  if (!item.is_child()) return;
  item.child.node_->parents += change;
  if (locked) item.child.node_->locked_parents += change;
}

void Node::set_locked(bool now) {
  for (const Item& item : items) count_edge(item, -1);
  locked = now;
  for (const Item& item : items) count_edge(item, 1);
}

KeyTable& Node::own_keys() {
  if (keys.use_count() > 1) keys = std::make_shared<KeyTable>(*keys);
  return const_cast<KeyTable&>(*keys);
}

void Node::append(Item item) { count_edge(items.emplace_back(std::move(item)), 1); }

void Node::replace(size_t position, Item item) {
  // The old item lives to the end, and with it all of the cycle that it may have been part of.
  const Item old = std::exchange(items[position], std::move(item));
  const Item& now = items[position];
  count_edge(old, -1);
  if (old.is_child() && component != nullptr && old.child.node_->component == component) {
    Node* const added = std::exchange(items[position].child.node_, nullptr);
    group(dissolve(component));
    items[position].child.node_ = added;
  }
  const bool may_close = now.is_child() && (parents > 0 || now.child.node_ == this);
  count_edge(now, 1);
  if (!may_close) return;
  const std::vector<Node*> below = reachable({now.child.node_});
  if (std::ranges::count(below, this) == 0) return;
  for (Node* node : below) {
    if (node->component != nullptr) dissolve(node->component);
  }
  group(below);
}

void Node::put(const std::string& key, Item item) {
  if (const std::optional<size_t> position = keys->find(key)) return replace(*position, std::move(item));
  own_keys().add(key);
  items.emplace_back();
  replace(items.size() - 1, std::move(item));
}

void Node::remove(const std::string& key) {
  const size_t position = keys->find(key).value();
  replace(position, {});
  own_keys().erase(position);
  items.erase(items.begin() + position);
}

}  // namespace rush::tensordict
