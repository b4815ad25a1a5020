#pragma once

#include <functional>

#include "backends/cuda/lowering/lowering.h"

namespace rush::cuda {

/// A reduction of terms that are computed from broadcast arrays.
struct Fold {
  Dims sizes;
  Dims dims;  ///< Those that are reduced.
  std::vector<std::pair<std::string_view, Tensor>> arrays;
  DType computed;  ///< Known as `T`.

  std::string_view term;  ///< Reads an array as `NAME[at]`.
  std::string_view combine = "a + b";
  std::string_view neutral = "0";
  /// These may add to the kernels that compute the terms and that store the result. The second may change `value`.
  std::function<void(Kernel&)> declare;
  std::function<void(Kernel&)> finish;
};

/// `y` has the fold's sizes, with 1 for each reduced dimension.
void lower_fold(Program& program, const Fold& fold, const Tensor& y);

}  // namespace rush::cuda
