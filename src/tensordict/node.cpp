#include "tensordict/node.h"

#include <algorithm>
#include <bit>

#include "base/check.h"
#include "core/format.h"

namespace rush::tensordict {
namespace {

constexpr size_t kFewKeys = 8;

}  // namespace

std::optional<size_t> KeyTable::find(const std::string& name) const {
  if (!slots_.empty()) {
    const size_t held = slots_[slot_of(name)];
    return held == 0 ? std::nullopt : std::optional(held - 1);
  }
  for (size_t position = names_.size(); position-- > 0;) {
    if (names_[position] == name) return position;
  }
  return std::nullopt;
}

void KeyTable::add(std::string name) {
  names_.push_back(std::move(name));
  if (slots_.size() < 2 * names_.size()) return index();
  slots_[slot_of(names_.back())] = names_.size();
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
  TensorDict handle = make({});
  handle.node_->batch = std::move(batch);
  handle.node_->set_lazy(std::move(lazy));
  return handle;
}

void Node::set_lazy(Lazy form) {
  for (const TensorDict& base : form.bases) count_parent(base.node_, 1);
  for (size_t i = 0; lazy && i < lazy->bases.size(); ++i) count_parent(lazy->bases[i].node_, -1);
  lazy = std::make_unique<Lazy>(std::move(form));
}

void Node::set_locked(bool now) {
  if (std::exchange(locked, now) == now) return;
  for (const Item& item : items) {
    if (item.is_child()) item.child.node_->locked_parents += now ? 1 : -1;
  }
}

Traits& Node::own_traits() {
  const auto copy = std::make_shared<Traits>(traits ? *traits : Traits());
  traits = copy;
  return *copy;
}

const Item* Node::find(const std::string& key) const {
  const std::optional<size_t> position = keys->find(key);
  return position && items[*position].exists() ? &items[*position] : nullptr;
}

std::shared_ptr<const KeyTable> Node::present_keys() const {
  if (removed == 0) return keys;
  const auto present = std::make_shared<KeyTable>();
  for (size_t i = 0; i < items.size(); ++i) {
    if (items[i].exists()) present->add(keys->names()[i]);
  }
  return present;
}

void Node::add_key(const std::string& key) {
  if (keys.use_count() > 1) keys = std::make_shared<KeyTable>(*keys);
  const_cast<KeyTable&>(*keys).add(key);
  items.emplace_back();
}

void Node::count_removal() {
  if (2 * ++removed < items.size()) return;
  keys = present_keys();
  std::erase_if(items, [](const Item& item) { return !item.exists(); });
  removed = 0;
}

void Node::append(Item item) {
  if (!item.exists()) ++removed;
  count_edge(items.emplace_back(std::move(item)), 1);
}

void Node::put(const std::string& key, Item item) {
  if (const Item* old = find(key)) return replace(old - items.data(), std::move(item));
  add_key(key);
  replace(items.size() - 1, std::move(item));
}

void Node::remove(const std::string& key) {
  replace(keys->find(key).value(), {});
  count_removal();
}

void Node::rename(const std::string& from, const std::string& to) {
  const size_t position = keys->find(from).value();
  add_key(to);
  std::swap(items.back(), items[position]);
  count_removal();
}

}  // namespace rush::tensordict
