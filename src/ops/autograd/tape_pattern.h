#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ops/autograd/grad_fn.h"

namespace rush::autograd {

/// A stretch of tape without its tensors, from which any number of tapes can be made. It is immutable.
class TapePattern {
 public:
  /// A tape that follows the pattern.
  struct Tape {
    std::vector<std::shared_ptr<GradFn>> steps;
    std::vector<Edge> roots;
  };

  /// The pattern of all that lies between the roots and the sources, unless one of those steps can't be copied. Leaves
  /// that aren't among the sources are cut off. `saved` receives the tensors that the steps have saved, each view once.
  static std::optional<TapePattern> of(std::span<const Edge> roots, std::span<const Edge> sources,
                                       std::vector<Tensor>& saved);

  size_t step_count() const { return steps_.size(); }
  /// The places in `saved` of what a step reads.
  std::span<const size_t> saved_by(size_t step) const { return steps_[step].saved; }
  /// For each root, whether it leads to that source.
  std::vector<bool> roots_that_reach(size_t source) const;

  /// `saved` may have undefined tensors, which count as overwritten.
  Tape make(std::span<const Edge> sources, std::span<const Tensor> saved) const;

 private:
  /// An edge, by a position among the sources and then the steps.
  struct Link {
    std::optional<size_t> node;
    size_t result = 0;
  };

  struct Step {
    std::shared_ptr<const GradFn> blank;  // It has neither inputs nor tensors. Null for a leaf.
    std::vector<Link> inputs;
    std::vector<size_t> saved;
  };

  size_t source_count_ = 0;
  std::vector<Step> steps_;  // In the order of their making.
  std::vector<Link> roots_;
};

/// The grad_fns that the roots lead to, in the order of their making.
std::vector<GradFn*> grad_fns_before(std::span<const Edge> roots);

}  // namespace rush::autograd
