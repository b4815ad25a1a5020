#pragma once

#include <string_view>
#include <vector>

#include "rushlight/core/tensor.h"

namespace rush::ops {

/// An einsum equation with its subscripts numbered: first the result's, in order, and then those that are summed.
struct Equation {
  /// The operands' ranks tell how many dimensions each ellipsis stands for.
  Equation(std::string_view text, const std::vector<Tensor>& operands);

  std::vector<Dims> subscripts;  ///< For each operand, one for each of its dimensions.
  int64_t kept = 0;              ///< How many the result has.
  int64_t count = 0;             ///< How many there are in all.
};

}  // namespace rush::ops
