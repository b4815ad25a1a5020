#pragma once

#include <optional>
#include <vector>

#include "ops/autograd/region.h"
#include "ops/autograd/tape_pattern.h"

namespace rush::compiler {

/// What a region leaves behind for gradients. Values are given by their positions among those of its other effects.
struct TapeEffects {
  /// A tensor whose gradient the region's part of the tape computes.
  struct Source {
    size_t value;
    bool is_leaf;
  };

  /// Tensors that are views of one another.
  struct Family {
    std::optional<size_t> head;  ///< The source that they are views of. Otherwise the following describe the family.
    autograd::Region base;
    size_t root = 0;
    bool of_leaf = false;
  };

  /// A tensor that was computed with gradients.
  struct Result {
    size_t value;
    size_t family;
    size_t root;
    bool is_view;
    bool retains_grad;
  };

  /// The `grad()` that a backward pass inside the region gave to a tensor.
  struct Gradient {
    size_t value;
    size_t gradient;
  };

  /// A tensor that the tape has saved. With none of the three, it has been overwritten.
  struct Saved {
    std::optional<size_t> value;
    std::optional<size_t> kept;  ///< Its place among the views of the `keep` instruction.
    Tensor constant;
    bool is_input = false;
  };

  std::vector<size_t> new_leaves;
  std::vector<Gradient> gradients;
  std::vector<Source> sources;
  std::vector<Family> families;
  std::vector<Result> results;
  std::vector<Saved> saved;
  size_t root_count = 0;
  autograd::TapePattern pattern;
};

}  // namespace rush::compiler
