#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "ops/autograd/grad_fn.h"
#include "ops/autograd/gradient_sum.h"

namespace rush::autograd {

/// One walk back along the tape. It runs under the context's gradient mode, and changes no tensor's `grad()` itself.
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
  /// With no targets, the gradients of the leaves and of the tensors that retain theirs.
  std::vector<Deposit>& deposits() { return deposits_; }

 private:
  struct Visit {
    std::vector<GradientSum> sums;  ///< By result. Empty if no target lies at or before the grad_fn.
    std::vector<size_t> targets;
  };

  void find_nodes();
  GradientSum* sum_for(const Edge& edge);
  void visit(GradFn& grad_fn, bool retain_graph);

  std::vector<Edge> roots_;
  std::vector<Edge> targets_;
  std::vector<GradFn*> grad_fns_;  // In the order of their making.
  std::unordered_map<const GradFn*, Visit> visits_;
  std::vector<Tensor> captured_;
  std::vector<Deposit> deposits_;
};

}  // namespace rush::autograd
