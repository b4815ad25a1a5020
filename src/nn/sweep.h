#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "rushlight/core/tensor.h"

namespace rush::optim {

/// Whether a tensor is float32 or float64, and fills one stretch of the CPU's memory in any order of dimensions.
bool can_sweep(const Tensor& x);

/// One pass over the memory of many such tensors. Their elements are numbered through, and cut into blocks of one size,
/// so threads share hundreds of small tensors as evenly as one large one.
class Sweep {
 public:
  /// The part of a tensor that lies in one block. `begin` and `end` count the tensor's elements in memory order.
  struct Piece {
    int64_t block;
    size_t tensor;
    int64_t begin;
    int64_t end;
  };

  explicit Sweep(std::span<const Tensor> tensors);

  int64_t blocks() const;
  /// Runs on the context's threads. If any tensors share memory, they take their turns in order on one thread.
  void run(FunctionRef<void(const Piece&)> body) const;

 private:
  std::vector<int64_t> starts_{0};  // The number of each tensor's first element, and then the count of all.
  bool has_overlap_ = false;
};

}  // namespace rush::optim
