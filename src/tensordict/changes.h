#pragma once

#include <string>
#include <vector>

#include "tensordict/access.h"

namespace rush::tensordict {

/// Changes to dicts, checked as they are collected and made all together. Those to a lazy node go to its bases.
class Changes {
 public:
  /// Binds a key. In a sub-view, an entry that exists is written instead.
  void bind(const TensorDict& dict, const std::string& key, Item item);
  void remove(const TensorDict& dict, const std::string& key);
  /// Copies into the leaf under a key, which must exist. The value broadcasts.
  void write(const TensorDict& dict, const std::string& key, const Item& given);

  enum class Merge : uint8_t { Bind, WriteOrBind, Write };
  /// Takes over each entry of `source`, at any depth.
  void merge(const TensorDict& dict, const TensorDict& source, Merge how);

  /// Throws first if two writes to one place disagree.
  void commit();

 private:
  struct Binding {
    TensorDict dict;
    std::string key;
    Item item;  // Empty to remove the key.
  };

  struct Write {
    Tensor target;
    Tensor value;
    std::shared_ptr<const Indices> indices;  // Null for the whole target.
    std::string key;
  };

  void bind_in_view(const TensorDict& view, const std::string& key, const Item& item);
  void write_in_view(const Lazy& view, const std::string& key, const Item& current, const Item& value);
  void drop_repeated_writes();
  static void share_names(const TensorDict& parent, const TensorDict& child);

  std::vector<Binding> bindings_;
  std::vector<Write> writes_;
  std::unordered_map<std::string, size_t> embedded_;  // The keys that are made through views, with their dicts.
};

/// Throws unless the item can be an entry of a dict of that batch size.
void require_batch(const Item& item, const Dims& batch);

}  // namespace rush::tensordict
