#pragma once

#include <compare>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "core/storage.h"
#include "program/ir/graph.h"
#include "program/ir/instance.h"

namespace rush::compiler {

/// Where a value from outside a region comes from: a register, or else a slot of `module`.
struct Source {
  const ir::Instance* module;
  size_t index;

  friend auto operator<=>(const Source&, const Source&) = default;
};

/// A node, as run for one module.
using NodeInModule = std::pair<const ir::Node*, const nn::Module*>;
/// For each node that a conversion has run, a hash of the numbers and the shapes that it took and gave.
using NodeHashes = std::map<NodeInModule, uint64_t>;

/// Whether a plan takes the storage as a constant, unless a policy says otherwise.
inline bool is_usually_folded(const Storage& storage) { return storage.is_weight() && !storage.is_state(); }

/// Which values a conversion may build into its plan. It bears on speed alone, since whatever is built in is guarded.
struct FoldingPolicy {
  /// These keep changing. A plan takes a number as an input where it can, and the interpreter runs the other nodes
  /// that read them.
  std::set<Source> dynamic_sources;
  /// These keep changing too, and a plan takes them as inputs.
  std::set<const Storage*> dynamic_weights;
  /// These nodes see values that keep changing, so plans end at them. It may be null.
  std::shared_ptr<const std::set<NodeInModule>> dynamic_nodes;
  /// Has the conversion give its `NodeHashes`, from which those are found.
  bool hashes_nodes = false;
  /// Has it give a `CallLog`, from which plans for further sizes may be made.
  bool logs_calls = false;
  /// Lets a plan with gradients go on past a read of an input's integers, and guard what that gave.
  bool guards_values = true;
  /// Folds even the weights that the model's code has written to, for when that has stopped.
  bool folds_state = false;

  bool may_fold(const Storage& storage) const {
    return (folds_state ? storage.is_weight() : is_usually_folded(storage)) && !dynamic_weights.contains(&storage);
  }
};

}  // namespace rush::compiler
