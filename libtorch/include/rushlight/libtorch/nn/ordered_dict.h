#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <utility>
#include <vector>

#include "rushlight/libtorch/error.h"

namespace rush::libtorch {

/// A small map that keeps the order of insertion. Inserting leaves references to its values valid.
template <typename Key, typename Value>
class OrderedDict {
 public:
  class Item {
   public:
    Item(Key key, Value value) : pair_(std::move(key), std::move(value)) {}

    const Key& key() const { return pair_.first; }
    Value& value() { return pair_.second; }
    const Value& value() const { return pair_.second; }
    Value& operator*() { return value(); }
    const Value& operator*() const { return value(); }
    Value* operator->() { return &value(); }
    const Value* operator->() const { return &value(); }
    const std::pair<Key, Value>& pair() const { return pair_; }

   private:
    std::pair<Key, Value> pair_;
  };

  OrderedDict() = default;
  OrderedDict(std::initializer_list<Item> items) {
    for (const Item& item : items) insert(item.key(), item.value());
  }

  size_t size() const { return items_.size(); }
  bool is_empty() const { return items_.empty(); }
  auto begin() { return items_.begin(); }
  auto end() { return items_.end(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }
  const Item& front() const { return (*this)[0]; }
  const Item& back() const { return (*this)[size() - 1]; }

  /// Null if there is no such key.
  const Value* find(const Key& key) const {
    const auto found = position_of(key);
    return found == end() ? nullptr : &found->value();
  }
  Value* find(const Key& key) { return const_cast<Value*>(std::as_const(*this).find(key)); }
  bool contains(const Key& key) const { return find(key) != nullptr; }
  const Value& operator[](const Key& key) const {
    TORCH_CHECK(contains(key), "'", key, "' is not defined");
    return *find(key);
  }
  Value& operator[](const Key& key) { return const_cast<Value&>(std::as_const(*this)[key]); }
  const Item& operator[](size_t position) const {
    TORCH_CHECK(position < size(), "Index ", position, " is out of bounds");
    return items_[position];
  }
  Item& operator[](size_t position) { return const_cast<Item&>(std::as_const(*this)[position]); }

  std::vector<Item> items() const { return {begin(), end()}; }
  std::vector<Key> keys() const { return each(&Item::key); }
  std::vector<Value> values() const {
    return each([](const Item& item) { return item.value(); });
  }
  std::vector<std::pair<Key, Value>> pairs() const { return each(&Item::pair); }

  /// Throws if the key is there already.
  Value& insert(Key key, Value value) {
    TORCH_CHECK(!contains(key), "'", key, "' is already defined");
    return append(std::move(key), std::move(value));
  }
  /// The same for a key that is known to be new.
  Value& append(Key key, Value value) { return items_.emplace_back(std::move(key), std::move(value)).value(); }
  void erase(const Key& key) {
    TORCH_CHECK(contains(key), "'", key, "' is not defined");
    items_.erase(position_of(key));
  }
  void clear() { items_.clear(); }

 private:
  auto position_of(const Key& key) const {
    return std::find_if(begin(), end(), [&](const Item& item) { return item.key() == key; });
  }
  template <typename Part>
  auto each(const Part& part) const {
    std::vector<std::decay_t<std::invoke_result_t<Part, const Item&>>> parts;
    parts.reserve(size());
    for (const Item& item : items_) parts.push_back(std::invoke(part, item));
    return parts;
  }

  std::deque<Item> items_;
};

}  // namespace rush::libtorch
