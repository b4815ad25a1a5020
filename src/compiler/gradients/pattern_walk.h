#pragma once

#include <span>
#include <vector>

#include "compiler/capture/tape_effects.h"

namespace rush::compiler {

/// One backward pass over a new tape that follows a region's pattern. The tensors may be real or symbolic.
struct PatternWalk {
  /// It reads the request's gradients and what it wants, and delivers nothing there.
  PatternWalk(const TapeEffects& effects, std::span<const Tensor> saved, const std::vector<bool>& is_released,
              const autograd::GradFn::Request& request, bool retain_graph);

  /// The steps that have let go of their tensors, in this pass or before it.
  std::vector<bool> released_steps() const;

  std::vector<autograd::Edge> sources;  ///< Leaves that stand in for the region's.
  autograd::TapePattern::Tape tape;
  std::vector<Tensor> of_sources;  ///< The gradients, which are undefined where none was wanted or none arrived.
  std::vector<Tensor> of_observed;
};

}  // namespace rush::compiler
