#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "ops/autograd/grad_fn.h"
#include "ops/autograd/region.h"

namespace rush::autograd {

/// How the present contents of a tensor and its views, a *family*, came about. A write through any of them changes it.
///
/// A result, a leaf or a detached tensor starts a family, and its views inherit that. The other tensors on a storage
/// are one family, whose history the storage holds from the first write that needs one.
class History {
 public:
  Edge edge;             ///< Takes the gradient of `base`. The family requires gradients if it has a grad_fn.
  Region base;           ///< Covers all members.
  bool of_leaf = false;  ///< `base` is a leaf, whose contents no taped operator may change.
  uint64_t edits = 0;    ///< Advances whenever `edge` changes.
  bool is_data = false;  ///< The family began with `x.data`, so saved tensors go along with its writes.
};

/// What one tensor knows of gradients.
class Variable {
 public:
  std::shared_ptr<History> history;  ///< Null for the family that the storage holds.
  Edge edge;                         ///< Out of date unless `edits` is the history's.
  uint64_t edits = 0;
  bool is_leaf = false;
  bool is_view = false;  ///< Then its edge is never that of the base, even if it covers the same region.
  bool retains_grad = false;
  Tensor grad;
  std::vector<std::weak_ptr<const std::function<void()>>> hooks;  ///< Called when `grad` has had a gradient added.
  std::vector<GradFn::Hook> leaf_hooks;                           ///< A leaf hands these to each of its grad_fns.
  std::vector<std::shared_ptr<const void>> owned_hooks;           ///< Those of `hooks` that live as long as it does.

  /// A leaf leaves its `grad` to its grad_fn.
  ~Variable();

  bool has_hooks() const;
  /// Adds to `grad`, and calls the hooks.
  void accumulate(Tensor gradient);
};

/// Adds to the `grad()` that a leaf has left behind, if any.
void accumulate_orphaned(GradFn::Keeper& keeper, const Tensor& gradient);

constexpr bool is_differentiable(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

/// The history of the tensor's family, which may be null.
std::shared_ptr<History>& history_of(const Tensor& x);
/// The tensor's variable, which is made if need be.
Variable& variable_of(const Tensor& x);
/// Whether it is some tensor's `data`, or a view of that.
bool is_data(const Tensor& x);
/// Whether a pass that reaches the tensor must do more than pass its gradient on: it has a hook, or retains it.
bool is_watched(const Tensor& x);

/// Where the gradient of the tensor's present contents goes.
Edge edge_of(const Tensor& x);

/// Makes the tensor start a family, whose gradient goes along `edge`.
void start_family(const Tensor& x, Edge edge);
/// A new handle to the elements of `x` that does so.
Tensor with_edge(const Tensor& x, Edge edge);

}  // namespace rush::autograd
