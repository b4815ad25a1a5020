#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "ops/autograd/grad_fn.h"
#include "ops/autograd/gradient_sum.h"

namespace rush::autograd {

/// One walk back along the tape. It runs under the context's gradient mode. It changes the `grad()` only of tensors
/// that have hooks, and does that as early as it can.
class BackwardPass {
 public:
  /// A gradient that belongs in a variable.
  struct Deposit {
    std::shared_ptr<Variable> variable;
    Tensor gradient;
  };

  /// It visits only the grad_fns that lie between the roots and the targets. With no targets, it visits all.
  BackwardPass(std::vector<Edge> roots, std::vector<Edge> targets);

  /// Takes a gradient for each root.
  void run(std::vector<Tensor> gradients, bool retain_graph);

  /// The gradient of each target, which is undefined if none reached it.
  std::vector<Tensor>& captured() { return captured_; }
  /// The gradients of the tensors that retain theirs and, with no targets, of the leaves.
  std::vector<Deposit>& deposits() { return deposits_; }

 private:
  struct Visit {
    GradFn* grad_fn = nullptr;
    std::shared_ptr<GradFn> whole;  ///< Owns `grad_fn` where that stands in for several.
    std::vector<GradientSum> sums;  ///< By result. Empty if no target lies at or before the grad_fn.
    std::vector<size_t> targets;
    int64_t awaited = 0;  ///< For a leaf with hooks, the edges that have yet to bring their gradients.
  };

  void find_nodes();
  Visit* visit_for(const Edge& edge);
  GradientSum* sum_for(const Edge& edge);
  bool count_awaited_edges();
  void serve(Visit& visit, bool retain_graph);
  void finish(const Edge& edge);

  std::vector<Edge> roots_;
  std::vector<Edge> targets_;
  std::unordered_map<uint64_t, Visit> visits_;  // By the grad_fn's number.
  std::vector<Visit*> order_;                   // In the order of their making.
  bool has_hooks_ = false;
  std::vector<Tensor> captured_;
  std::vector<Deposit> deposits_;
};

}  // namespace rush::autograd
