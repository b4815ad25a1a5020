#pragma once

#include "backends/cuda/program.h"

namespace rush::cuda {

using compiler::Instruction;

bool can_lower(const Instruction& instruction);
/// Whether it is elementwise and can't fail, so that a fused loop may hold it.
bool fits_in_loop(const Instruction& instruction);
/// Appends the steps of an instruction that can be lowered, or of a fused loop of such.
void lower(Program& program, const Instruction& instruction);

/// How to lower some operators.
struct Lowering {
  std::string_view names;  ///< Without their namespace, and with spaces between them.
  void (*lower)(Program& program, const Instruction& call);
  bool (*accepts)(const Instruction& call) = nullptr;  ///< Null accepts all.
};

// One for each family. The operators of `formulas.h` need none.
std::span<const Lowering> attention_lowerings();
std::span<const Lowering> convolution_lowerings();
std::span<const Lowering> indexing_lowerings();
std::span<const Lowering> product_lowerings();
std::span<const Lowering> rearrangement_lowerings();
std::span<const Lowering> recurrent_lowerings();
std::span<const Lowering> reduction_lowerings();
std::span<const Lowering> window_lowerings();

/// Whether the instruction's operator is among `names`.
bool is_among(const Instruction& instruction, std::string_view names);

/// An optional tensor argument, which is undefined if it is None.
inline Tensor tensor_in(const Value& argument) { return argument.is_none() ? Tensor() : argument.tensor(); }

/// A view of the same memory from the same start.
inline Tensor viewed(const Tensor& x, const Dims& sizes, const Dims& strides) {
  return x.view_at(sizes, strides, x.offset());
}

/// A vector as a tensor of `rank` dimensions that varies along `dim`. It may be undefined.
Tensor along(const Tensor& vector, int64_t dim, int64_t rank);

}  // namespace rush::cuda
