// Which instructions can compute a part of their result from parts of their arguments.
#pragma once

#include <optional>
#include <vector>

#include "compiler/dataflow/dataflow.h"

namespace rush::compiler {

/// How an instruction falls apart along one dimension of its results: any range of them along it takes the same range
/// of some arguments, and the whole of the others.
struct Separation {
  static constexpr int64_t kWhole = -1;

  /// `kWhole` for a scatter, whose ranges each change the whole result, and must do so in order.
  int64_t result_dim;
  /// A dimension or `kWhole` for each tensor among the arguments, in the order of `for_each_tensor`.
  std::vector<int64_t> argument_dims;
};

/// Nothing if results at different positions along `dim` depend on each other, or if that isn't known.
std::optional<Separation> separate(const Instruction& instruction, int64_t dim);

/// The same along the dimension that is outermost in the memory of every result, or of a scatter's source.
std::optional<Separation> separate_rows(const Instruction& instruction);

/// The arguments for the part of the results that has the type `part`. `cut` gets each tensor and its dimension.
std::vector<Value> cut_arguments(const Instruction& instruction, const Separation& separation, const TensorType& part,
                                 FunctionRef<Tensor(const Tensor& x, int64_t dim)> cut);

/// Whether it pads its first argument, in any mode, by the pairs in its second.
bool is_padding(const Instruction& instruction);

/// Whether `view` cuts its buffer into equal, consecutive stretches along `dim`, and stays within each.
bool follows_memory(const Tensor& view, int64_t dim);

}  // namespace rush::compiler
