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
  /// The last place that has the name.
  std::optional<size_t> find(const std::string& name) const;
  void add(std::string name);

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

enum class Backing : uint8_t { Heap, Shared, Files, Block };

/// What few dicts have, and their results inherit.
struct Traits {
  std::vector<std::string> names;  ///< Of each batch dimension, or none. A lazy stack keeps only its own dimension's.
  std::string device;
  std::string class_name;
  std::string folder;
};

/// What leads to a node, or to a cycle from outside it.
struct Counts {
  std::atomic<int64_t> references{0};
  std::atomic<int64_t> parents{0};       ///< The edges, and the lazy forms.
  std::atomic<uintptr_t> parent_sum{0};  ///< Of the parents' addresses, which tells the parent while there is one.
};

/// One dict. Each handle counts as a reference, and so does each edge. The nodes of a cycle would keep each other
/// alive, so they also share one count of the references from outside it, and go together when that falls to zero.
struct Node : Counts {
  struct Component : Counts {
    std::vector<Node*> members;
    int64_t edges = 0;  ///< Between the members.
  };

  /// What a search that stays nearby can tell of the ways from one node to another.
  struct Route {
    enum class Kind : uint8_t { None, One, Unknown };
    Kind kind;
    std::vector<Node*> chain;  ///< The one way, backwards, with a single node for each cycle on it.
  };

  static TensorDict make(Dims batch, std::shared_ptr<const KeyTable> keys = nullptr);
  static TensorDict make_lazy(Dims batch, Lazy lazy);
  /// The nodes that edges and lazy forms lead to from these, with themselves.
  static std::vector<Node*> reachable(std::vector<Node*> starts);
  /// Finds the cycles among nodes that are in no component yet.
  static void group(const std::vector<Node*>& nodes);

  void retain();
  static void release(Node* node);

  Route route_from(const Node* start);

  /// Null if there is no such key. For a node that isn't lazy.
  const Item* find(const std::string& key) const;
  /// The keys without those that were removed.
  std::shared_ptr<const KeyTable> present_keys() const;

  /// Adds the item of the next key, for a node that is being built. `group` must follow if that may close a cycle.
  void append(Item item);
  /// For a node that isn't lazy. These check nothing, and keep the components up to date.
  void put(const std::string& key, Item item);
  void remove(const std::string& key);
  /// The new name must be free.
  void rename(const std::string& from, const std::string& to);
  void set_locked(bool now);
  void set_lazy(Lazy form);
  /// A copy of the traits that no other node shares.
  Traits& own_traits();

  Dims batch;
  /// A removed key stays in these two, with an empty item, until half are so. Removing one then moves no other.
  std::shared_ptr<const KeyTable> keys;
  std::vector<Item> items;
  size_t removed = 0;
  std::unique_ptr<const Lazy> lazy;
  std::shared_ptr<const Traits> traits;
  Backing backing = Backing::Heap;
  bool locked = false;

  std::atomic<int64_t> locked_parents{0};
  Component* component = nullptr;

 private:
  void add_key(const std::string& key);
  void count_removal();
  void count_parent(Node* child, int change) const;
  void count_edge(const Item& item, int change) const;
  void replace(size_t position, Item item);
  void enter(Component* host);
  static void close(const std::vector<Node*>& chain);
  void open(Node* child);
  bool leave_beside(const Node* neighbour);
  void surrender(std::vector<Node*>& pending);
  static std::vector<Node*> dissolve(Component* component);

  size_t place_ = 0;  // Among the members of its component.
};

}  // namespace rush::tensordict
