#pragma once

#include <span>
#include <vector>

#include "base/function_ref.h"
#include "tensordict/access.h"

namespace rush::tensordict {

/// Dicts walked in step, by key, and laid out flat. This is the one traversal, and the only code beside ownership that
/// knows of cycles. Each operation is a loop over the leaves, and `rebuild` gives its result the same shape.
class Alignment {
 public:
  enum class Keys : uint8_t {
    Same,     ///< The operands must have the same keys and nesting.
    OfFirst,  ///< Where another operand has no dict to match one of the first, that entry counts as a leaf.
    Lenient,  ///< Where another operand has no such dict, an empty one stands in.
  };

  /// What becomes of a lazy stack whose members differ.
  enum class Ragged : uint8_t {
    ByMember,     ///< Its site has an edge to each member, beside the same part of the other operands.
    AllByMember,  ///< The same, and also for a stack whose members agree.
    CommonKeys,   ///< It shows the keys that all members have.
    Whole,        ///< It counts as a leaf.
  };

  /// One distinct tuple of nodes. The root comes first, and each comes after the one that it was first reached from.
  struct Site {
    std::shared_ptr<const KeyTable> keys;
    size_t parent;
    size_t position;  ///< Among the parent's keys.
    size_t first_edge = 0;
    int64_t stack_dim = -1;  ///< Where the edges lead to members, and the keys are their numbers.
  };

  /// One key of one site.
  struct Edge {
    bool is_leaf;
    size_t target;  ///< A leaf's number, or a site's.
  };

  explicit Alignment(std::span<const TensorDict> operands, Keys rule = Keys::Same, Ragged ragged = Ragged::ByMember);
  explicit Alignment(const TensorDict& dict, Ragged ragged = Ragged::ByMember)
      : Alignment(std::span(&dict, 1), Keys::Same, ragged) {}

  size_t operand_count() const { return operands_; }
  const std::vector<Site>& sites() const { return sites_; }
  std::span<const Edge> edges(size_t site) const {
    return std::span(edges_).subspan(sites_[site].first_edge, sites_[site].keys->names().size());
  }
  const TensorDict& node(size_t site, size_t operand = 0) const { return nodes_[site * operands_ + operand]; }
  /// For each site, whether it lies on a cycle.
  std::vector<bool> cyclic_sites() const;

  size_t leaf_count() const { return leaves_.size(); }
  size_t site_of(size_t leaf) const { return leaves_[leaf].site; }
  const std::string& key(size_t leaf) const { return sites_[site_of(leaf)].keys->names()[leaves_[leaf].position]; }
  Item item(size_t leaf, size_t operand = 0) const;
  /// One of those for each operand.
  std::vector<Item> items(size_t leaf) const;

  NestedKey path_of_site(size_t site) const;
  NestedKey path(size_t leaf) const;

  /// Calls `visit` with each leaf's number. An error gains the leaf's path.
  void for_each_leaf(FunctionRef<void(size_t)> visit) const;

  /// A new node for each site, with what `make_leaf` gives for each leaf, unless that is empty. In batch sizes, `batch`
  /// takes the place of the root's. `origins` tells where each of its dimensions comes from, unless they all stay.
  TensorDict rebuild(const Dims& batch, FunctionRef<Item(size_t leaf)> make_leaf, const Dims* origins = nullptr) const;

 private:
  struct Leaf {
    size_t site;
    size_t position;
  };

  /// `children` is working space, which all sites share.
  void expand(size_t site, std::vector<TensorDict>& children);
  bool expand_members(size_t site);
  void make_stack(size_t site, int64_t added_dims, std::vector<TensorDict>& made) const;
  size_t site_for(std::span<const TensorDict> nodes, size_t parent, size_t position);
  void require_same_keys(size_t site) const;

  size_t operands_;
  Keys rule_;
  Ragged ragged_;
  std::optional<TensorDict> absent_;
  std::vector<TensorDict> nodes_;
  std::vector<Site> sites_;
  std::vector<Edge> edges_;
  std::vector<Leaf> leaves_;
  std::unordered_map<std::string, size_t> memo_;  // Only of what several edges lead to, so a tree never pays for it.
  bool has_repeats_ = false;
};

/// Makes a result that views the memory of `source` shared or mapped, and locked, if that is.
void inherit_backing(const TensorDict& result, const TensorDict& source);
void set_backing(const TensorDict& dict, Backing backing);

}  // namespace rush::tensordict
