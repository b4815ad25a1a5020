#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tensordict/item.h"

namespace rush::tensordict {

/// The keys of a node, in order. Results share them with their source until one of the two changes.
class KeyTable {
 public:
  const std::vector<std::string>& names() const { return names_; }
  std::optional<size_t> find(const std::string& name) const;
  void add(std::string name);
  void erase(size_t position);

 private:
  size_t slot_of(const std::string& name) const;
  void index();

  std::vector<std::string> names_;
  std::vector<uint32_t> slots_;  // An open hash table of positions plus one. Empty while there are few.
};

/// A lazy stack, or with `indices`, a sub-view of its one base.
struct Lazy {
  std::vector<TensorDict> bases;
  int64_t dim = 0;
  std::shared_ptr<const Indices> indices;
};

enum class Backing : uint8_t { Heap, Shared, Files };

/// One dict. Each handle counts as a reference, and so does each edge. The nodes of a cycle would keep each other
/// alive, so they also share one count of the references from outside it, and go together when that falls to zero.
struct Node {
  struct Component {
    std::atomic<int64_t> references{0};
    std::vector<Node*> members;
  };

  static TensorDict make(Dims batch, std::shared_ptr<const KeyTable> keys = nullptr);
  static TensorDict make_lazy(Dims batch, Lazy lazy);
  /// The nodes that edges and lazy forms lead to from these, with themselves.
  static std::vector<Node*> reachable(std::vector<Node*> starts);
  /// Finds the cycles among nodes that are in no component yet.
  static void group(const std::vector<Node*>& nodes);

  void retain();
  static void release(Node* node);

  /// Adds the item of the next key, for a node that is being built. `group` must follow if that may close a cycle.
  void append(Item item);
  /// For a node that isn't lazy. These check nothing, and keep the components up to date.
  void put(const std::string& key, Item item);
  void remove(const std::string& key);
  void set_locked(bool now);

  Dims batch;
  std::shared_ptr<const KeyTable> keys;
  std::vector<Item> items;
  std::unique_ptr<const Lazy> lazy;
  Backing backing = Backing::Heap;
  bool locked = false;

  std::atomic<int64_t> references{0};
  std::atomic<int64_t> parents{0};  ///< The edges, and the lazy forms, that lead here.
  std::atomic<int64_t> locked_parents{0};
  Component* component = nullptr;

 private:
  KeyTable& own_keys();
  void count_edge(const Item& item, int change) const;
  void replace(size_t position, Item item);
  void surrender(std::vector<Node*>& pending);
  static std::vector<Node*> dissolve(Component* component);
};

}  // namespace rush::tensordict
