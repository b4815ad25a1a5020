#pragma once

#include <compare>
#include <set>

#include "core/storage.h"
#include "program/ir/instance.h"

namespace rush::compiler {

/// Where a value from outside a region comes from: a register, or else a slot of `module`.
struct Source {
  const ir::Instance* module;
  size_t index;

  friend auto operator<=>(const Source&, const Source&) = default;
};

/// Whether a plan takes the storage as a constant, unless a policy says otherwise.
inline bool is_usually_folded(const Storage& storage) { return storage.is_weight() && !storage.is_state(); }

/// Which values a conversion may build into its plan. It bears on speed alone, since whatever is built in is guarded.
struct FoldingPolicy {
  /// These keep changing. A plan takes a number as an input where it can, and the interpreter runs the other nodes
  /// that read them.
  std::set<Source> dynamic_sources;
  /// These keep changing too, and a plan takes them as inputs.
  std::set<const Storage*> dynamic_weights;
  /// Folds even the weights that the model's code has written to, for when that has stopped.
  bool folds_state = false;

  bool may_fold(const Storage& storage) const {
    return (folds_state ? storage.is_weight() : is_usually_folded(storage)) && !dynamic_weights.contains(&storage);
  }
};

}  // namespace rush::compiler
