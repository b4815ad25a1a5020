// The handle, and the entries one at a time.

#include "rushlight/tensordict/tensordict.h"

#include <algorithm>

#include "base/check.h"
#include "base/fork.h"
#include "base/function_ref.h"
#include "core/format.h"
#include "rushlight/core/object.h"
#include "tensordict/changes.h"
#include "tensordict/stacks.h"

namespace rush {
namespace {

using tensordict::Changes;
using tensordict::Item;
using tensordict::Node;

class BoxedTensorDict final : public Object {
 public:
  explicit BoxedTensorDict(TensorDict dict) : dict(std::move(dict)) {}

  const std::string& class_name() const override {
    return made_once([] { return std::string("TensorDict"); });
  }
  std::vector<std::string> attribute_names() const override { return keys_of(*dict.node())->names(); }
  Value attr(std::string_view name) const override { return dict.get(std::string(name)); }

  /// Plain dicts would leak a cycle, so there the children stay as they are.
  Value as_dict() const override {
    if (!dict.has_cycle()) return dict.to_dict();
    const Dict shallow;
    for (const auto& [key, value] : dict.items()) shallow.set(key.parts[0], value);
    return shallow;
  }

  TensorDict dict;
};

/// Runs `work`, and has an error name the key.
void concerning(const NestedKey& key, FunctionRef<void()> work) {
  try {
    work();
  } catch (Error& error) {
    error.name_subject("the entry " + to_string(key));
    throw;
  }
}

/// The last dict on the way to a key, and how many parts of the key lead there.
std::pair<TensorDict, size_t> last_dict_to(TensorDict dict, const NestedKey& key) {
  check(!key.parts.empty(), "a key can't be an empty path");
  size_t depth = 0;
  for (; depth + 1 < key.parts.size(); ++depth) {
    TensorDict next = child_of(*dict.node(), key.parts[depth]);
    if (next.node() == nullptr) break;
    dict = std::move(next);
  }
  return {std::move(dict), depth};
}

TensorDict owner_of(const TensorDict& root, const NestedKey& key) {
  auto [owner, depth] = last_dict_to(root, key);
  if (depth + 1 < key.parts.size() || !has_key(*owner.node(), key.parts.back())) refuse_key(*owner.node(), key);
  return std::move(owner);
}

/// `make` gives the item, for the batch size of its parent.
void bind_at(Changes& changes, const TensorDict& root, const NestedKey& key, FunctionRef<Item(const Dims&)> make) {
  const std::pair<TensorDict, size_t> reached = last_dict_to(root, key);
  concerning(key, [&] {
    const auto& [owner, depth] = reached;
    check(depth + 1 == key.parts.size() || !has_key(*owner.node(), key.parts[depth]), "'{}' is not a dict",
          key.parts[depth]);
    Item item = make(owner.batch_size());
    if (depth + 1 < key.parts.size() && is_stack(*owner.node())) {  // Some members may have the dicts on the way.
      require_batch(item, owner.batch_size());
      NestedKey rest;
      rest.parts.assign(key.parts.begin() + depth, key.parts.end());
      const tensordict::Lazy& stack = *owner.node()->lazy;
      for (size_t i = 0; i < stack.bases.size(); ++i)
        bind_at(changes, stack.bases[i], rest, [&](const Dims&) { return item.part(stack.dim, i); });
      return;
    }
    for (size_t part = key.parts.size() - 1; part > depth; --part) {
      const TensorDict between(owner.batch_size());
      Changes fresh;
      fresh.bind(between, key.parts[part], std::move(item));
      fresh.commit();
      item = Item(between);
    }
    changes.bind(owner, key.parts[depth], std::move(item));
  });
}

const TensorDict& merged(const TensorDict& dict, const Value& source, Changes::Merge how) {
  const std::optional<TensorDict> given = TensorDict::held_by(source);
  if (!given) fail("a TensorDict is updated from a TensorDict or a dict, not from {}", describe(source));
  Changes changes;
  changes.merge(dict, *given, how);
  changes.commit();
  return dict;
}

}  // namespace

std::string to_string(const NestedKey& key) {
  return key.parts.size() == 1 ? repr(key.parts[0])
                               : repr(Tuple(std::vector<Value>(key.parts.begin(), key.parts.end())));
}

TensorDict::TensorDict(Node* node) : node_(node) {
  if (node_ != nullptr) node_->retain();
}

TensorDict::TensorDict(const TensorDict& other) : TensorDict(other.node_) {}

TensorDict::~TensorDict() {
  if (node_ != nullptr) Node::release(node_);
}

TensorDict::TensorDict(const Dims& batch_size) : TensorDict(Node::make(batch_size)) {}

TensorDict::TensorDict(const Dict& source, const Dims& batch_size) : TensorDict(batch_size) {
  struct Pending {
    Dict from;
    TensorDict to;
    NestedKey path;
  };
  std::vector<Pending> pending = {{source, *this, {}}};
  std::unordered_map<const void*, TensorDict> made = {{source.identity(), *this}};
  while (!pending.empty()) {
    Pending next = std::move(pending.back());
    pending.pop_back();
    try {
      for (const auto& [given, value] : next.from.entries()) {
        NestedKey key;
        for (const Value& part : given.is_tuple() ? std::span(given.items()) : std::span(&given, 1)) {
          if (!part.is_string()) fail("a key is a string or a tuple of them, not {}", describe(given));
          key.parts.push_back(part.string());
        }
        if (!value.is_dict()) {
          next.to.set(key, value);
          continue;
        }
        const auto [child, is_new] = made.try_emplace(value.identity(), batch_size);
        next.to.set(key, child->second);
        constexpr size_t kLongestShown = 32;
        if (next.path.parts.size() < kLongestShown)
          key.parts.insert(key.parts.begin(), next.path.parts.begin(), next.path.parts.end());
        if (is_new) pending.push_back({value.dict(), child->second, std::move(key)});
      }
    } catch (Error& error) {
      if (!next.path.parts.empty()) error.name_subject("under " + to_string(next.path));
      throw;
    }
  }
}

std::optional<TensorDict> TensorDict::held_by(const Value& value) {
  if (value.is_dict()) return TensorDict(value.dict(), {});
  const auto* boxed = value.is_object() ? dynamic_cast<const BoxedTensorDict*>(value.object().get()) : nullptr;
  return boxed != nullptr ? std::optional(boxed->dict) : std::nullopt;
}

TensorDict::operator Value() const { return std::shared_ptr<Object>(std::make_shared<BoxedTensorDict>(*this)); }

const Dims& TensorDict::batch_size() const { return node_->batch; }

bool TensorDict::contains(const NestedKey& key) const {
  const auto [owner, depth] = last_dict_to(*this, key);
  return depth + 1 == key.parts.size() && has_key(*owner.node_, key.parts.back());
}

Value TensorDict::get(const NestedKey& key) const {
  return item_of(*owner_of(*this, key).node_, key.parts.back()).value();
}

std::optional<NonTensorData> TensorDict::non_tensor_data(const NestedKey& key) const {
  const Item item = item_of(*owner_of(*this, key).node_, key.parts.back());
  if (!item.palette || !item.palette->is_wrapped) return std::nullopt;
  return NonTensorData{item.value(), item.is_uniform() ? 0 : item.tensor.dim()};
}

TensorDict TensorDict::child(const NestedKey& key) const {
  TensorDict found = child_of(*owner_of(*this, key).node_, key.parts.back());
  if (found.node_ == nullptr) fail("the entry {} is {}, not a TensorDict", to_string(key), describe(get(key)));
  return found;
}

const TensorDict& TensorDict::set(const NestedKey& key, const Value& value) const {
  if (value.is_tensor() && key.parts.size() == 1 && !node_->lazy && !node_->locked && !node_->traits) {
    Item item(value.tensor());
    concerning(key, [&] { require_batch(item, node_->batch); });
    node_->put(key.parts[0], std::move(item));
    return *this;
  }
  Changes changes;
  bind_at(changes, *this, key, [&](const Dims& batch) { return Item::of(value, batch); });
  changes.commit();
  return *this;
}

const TensorDict& TensorDict::set_(const NestedKey& key, const Value& value) const {
  const TensorDict owner = owner_of(*this, key);
  concerning(key, [&] {
    const TensorDict below = child_of(*owner.node_, key.parts.back());
    if (below.node_ != nullptr) return below.index_put_({}, value);
    Changes changes;
    changes.write(owner, key.parts.back(), Item::of(value, owner.batch_size()));
    changes.commit();
  });
  return *this;
}

const TensorDict& TensorDict::del_(const NestedKey& key) const {
  const TensorDict owner = owner_of(*this, key);
  Changes changes;
  concerning(key, [&] { changes.remove(owner, key.parts.back()); });
  changes.commit();
  return *this;
}

Value TensorDict::pop(const NestedKey& key) const {
  Value value = get(key);
  del_(key);
  return value;
}

const TensorDict& TensorDict::rename_key_(const NestedKey& from, const NestedKey& to) const {
  const TensorDict owner = owner_of(*this, from);
  if (from == to) return *this;
  const auto [reached, depth] = last_dict_to(*this, to);
  if (reached.node_ == owner.node_ && depth + 1 == to.parts.size() && !owner.node_->lazy && !owner.node_->locked &&
      !has_key(*owner.node_, to.parts.back())) {
    owner.node_->rename(from.parts.back(), to.parts.back());
    return *this;
  }
  // Renaming in the bases keeps what a sub-view doesn't show, and keeps cycles.
  std::vector<TensorDict> roots = {*this};
  while (std::ranges::any_of(roots, [](const TensorDict& root) { return root.node_->lazy != nullptr; })) {
    for (const TensorDict& root : std::exchange(roots, {})) {
      for (const TensorDict& base : root.node_->lazy ? root.node_->lazy->bases : std::vector{root})
        roots.push_back(base);
    }
  }
  Changes changes;
  for (const TensorDict& root : roots) {
    const TensorDict holder = owner_of(root, from);
    concerning(from, [&] { changes.remove(holder, from.parts.back()); });
    bind_at(changes, root, to, [&](const Dims&) { return item_of(*holder.node_, from.parts.back()); });
  }
  changes.commit();
  return *this;
}

const TensorDict& TensorDict::update(const Value& source, bool in_place) const {
  return merged(*this, source, in_place ? Changes::Merge::WriteOrBind : Changes::Merge::Bind);
}

const TensorDict& TensorDict::update_(const Value& source) const {
  return merged(*this, source, Changes::Merge::Write);
}

const TensorDict& TensorDict::lock_() const {
  for (Node* node : Node::reachable({node_})) node->set_locked(true);
  return *this;
}

const TensorDict& TensorDict::unlock_() const {
  const std::vector<Node*> nodes = Node::reachable({node_});
  int64_t locks_from_outside = 0;
  for (const Node* node : nodes) {
    locks_from_outside +=
        node->locked_parents - (node->locked ? std::ranges::count_if(node->items, &Item::is_child) : 0);
  }
  check(locks_from_outside == 0, "the TensorDict is part of a locked one. Unlock that instead");
  for (Node* node : nodes) {
    node->set_locked(false);
    node->backing = tensordict::Backing::Heap;  // New entries wouldn't be shared.
  }
  return *this;
}

bool TensorDict::is_locked() const {
  return all_bases(*node_, [](const Node& node) { return node.locked; });
}

bool TensorDict::is_memmap() const {
  return all_bases(*node_, [](const Node& node) { return node.backing == tensordict::Backing::Files; });
}

bool TensorDict::is_consolidated() const {
  return all_bases(*node_, [](const Node& node) { return node.backing == tensordict::Backing::Block; });
}

bool TensorDict::is_shared() const {
  return all_bases(*node_, [](const Node& node) { return node.backing == tensordict::Backing::Shared; });
}

}  // namespace rush
