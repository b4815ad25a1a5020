#pragma once

#include <map>
#include <optional>
#include <string>

#include "tensordict/access.h"

// What the two file layouts share.

namespace rush::tensordict {

/// Follows a dict that is being written depth first, and tells which edges close a cycle. The files hold such an edge
/// as a value that isn't a tensor, `{"$link": path}`, which Python's tensordict loads as plain data.
class Trail {
 public:
  /// Goes down to a child, or to a member of a stack. Gives the link instead if that has been entered before.
  std::optional<Value> enter(const std::string& key, const TensorDict& dict, bool is_member = false);
  void leave();

  void enter_root(const TensorDict& dict) { enter({}, dict, true); }
  NestedKey path_to(const std::string& key) const;

 private:
  std::vector<Value> path_;
  std::vector<std::map<const Node*, std::pair<TensorDict, Value>>> entered_;  // For the root, and for each member.
  std::vector<bool> starts_scope_;
};

/// The inverse: makes the nodes of a file, depth first, and follows its links.
class Restorer {
 public:
  /// Makes the ordinary node at the present path.
  TensorDict make(const Value& batch_size);
  void enter(const std::string& key);
  void leave() { path_.pop_back(); }

  /// Adds an entry, and checks it against the batch size.
  void add(const TensorDict& dict, const std::string& key, Item item) const;
  /// A value that isn't a tensor, or the node that it links to.
  Item plain(const Value& value, const Dims& batch) const;

 private:
  std::vector<std::string> path_;
  std::map<std::vector<std::string>, TensorDict> made_;
};

/// A sub-view is saved as what it shows.
TensorDict as_saved(const TensorDict& dict);

/// Names as the files have them, with None for a dimension that has none.
Value names_label(const std::vector<std::string>& names);
/// Gives them to this one dict, or the one of its own dimension to a lazy stack. None leaves it without.
void restore_names(const TensorDict& dict, const Value* label);

std::string dtype_label(DType dtype);
DType labelled_dtype(const Value& label);

}  // namespace rush::tensordict
