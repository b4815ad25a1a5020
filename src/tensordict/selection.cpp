// New dicts over some of the entries, by their paths.

#include <map>

#include "base/check.h"
#include "tensordict/alignment.h"
#include "tensordict/stacks.h"

namespace rush {
namespace {

using tensordict::Item;
using tensordict::Node;

/// Paths, with their common beginnings merged.
struct Paths {
  explicit Paths(const TensorDict::Keys& keys = {}) {
    for (const NestedKey& key : keys) {
      check(!key.parts.empty(), "a key can't be an empty path");
      Paths* at = this;
      for (const std::string& part : key.parts) at = &at->below.try_emplace(part).first->second;
      at->ends = true;
    }
  }

  std::map<std::string, Paths> below;
  bool ends = false;
};

/// Copies the dicts that the paths pass through, and shares the rest.
class Filter {
 public:
  /// `keeps` says whether the paths name what stays or what goes.
  explicit Filter(bool keeps) : keeps_(keeps) {}

  TensorDict run(const TensorDict& root, const Paths& paths) {
    TensorDict result = copy(root, paths);
    for (const auto& [owner, key, identity] : kept_edges_) {
      if (const auto found = copies_.find(identity); found != copies_.end())
        owner.node()->put(key, Item(found->second));
    }
    return result;
  }

 private:
  struct KeptEdge {
    TensorDict owner;
    std::string key;
    std::string target;
  };

  static std::string identity_of(const TensorDict& dict) {
    std::string identity;
    append_identity(*dict.node(), identity);
    return identity;
  }

  TensorDict copy(const TensorDict& source, const Paths& paths) {
    if (is_ragged(*source.node())) {
      std::vector<TensorDict> members = source.tensordicts();
      for (TensorDict& member : members) member = copy(member, paths);
      return restacked(*source.node(), members, *source.stack_dim());
    }
    TensorDict result(source.batch_size());
    result.node()->traits = traits_of(*source.node());
    // An edge to a shared child stays as it is. One that closes a cycle has to close it in the result.
    if (source.node()->lazy ? source.has_cycle() : source.node()->component != nullptr)
      copies_.try_emplace(identity_of(source), result);
    const std::shared_ptr<const tensordict::KeyTable> keys = keys_of(*source.node());
    for (const std::string& key : keys->names()) {
      const auto named = paths.below.find(key);
      const bool is_named = named != paths.below.end();
      const TensorDict child = child_of(*source.node(), key);
      if (is_named && !named->second.ends && child.node() != nullptr) {
        result.node()->put(key, Item(copy(child, named->second)));
      } else if ((is_named && named->second.ends) == keeps_) {
        result.node()->put(key, item_of(*source.node(), key));
        if (child.node() != nullptr) kept_edges_.push_back({result, key, identity_of(child)});
      }
    }
    return result;
  }

  bool keeps_;
  std::map<std::string, TensorDict> copies_;
  std::vector<KeptEdge> kept_edges_;
};

/// A lazy stack stays one, so that writes to the result still reach its members.
TensorDict filtered(const TensorDict& dict, const Paths& paths, bool keeps) {
  const tensordict::Lazy* lazy = dict.node()->lazy.get();
  if (lazy == nullptr) return Filter(keeps).run(dict, paths);
  tensordict::Lazy form = *lazy;
  for (TensorDict& base : form.bases) base = filtered(base, paths, keeps);
  TensorDict result = Node::make_lazy(dict.batch_size(), std::move(form));
  result.node()->traits = dict.node()->traits;
  return result;
}

}  // namespace

TensorDict TensorDict::select(const Keys& keys, bool strict) const {
  for (const NestedKey& key : keys) {
    if (strict && !contains(key)) get(key);
  }
  return filtered(*this, Paths(keys), true);
}

TensorDict TensorDict::exclude(const Keys& keys) const { return filtered(*this, Paths(keys), false); }

TensorDict TensorDict::filter_non_tensor_data() const {
  const tensordict::Alignment all(*this);
  return all.rebuild(batch_size(), [&](size_t leaf) {
    Item item = all.item(leaf);
    return item.is_tensor() ? item : Item();
  });
}

TensorDict TensorDict::unflatten_keys(std::string_view separator) const {
  check(!separator.empty(), "the separator is empty");
  if (is_ragged(*node_)) {
    std::vector<TensorDict> members = tensordicts();
    for (TensorDict& member : members) member = member.unflatten_keys(separator);
    return restacked(*node_, members, *stack_dim());
  }
  TensorDict nested = clone(/*recurse=*/false);
  for (const NestedKey& flat : keys()) {
    NestedKey path;
    std::string_view rest = flat.parts[0];
    for (size_t end; (end = rest.find(separator)) != rest.npos; rest.remove_prefix(end + separator.size()))
      path.parts.emplace_back(rest.substr(0, end));
    path.parts.emplace_back(rest);
    if (path != flat && nested.contains(path))
      fail<MissingKeyError>("unflattening {} gives {}, which exists", to_string(flat), to_string(path));
    nested.rename_key_(flat, path);
  }
  return nested;
}

}  // namespace rush
