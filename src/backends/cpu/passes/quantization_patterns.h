// Finds the arithmetic that quantizes a tensor, or that turns integers back into real numbers.
#pragma once

#include <optional>
#include <unordered_map>

#include "backends/cpu/passes/passes.h"
#include "compiler/passes/uses.h"
#include "kernels/int8/grid.h"

namespace rush::cpu {

/// Elements that are `(integers - zero_point) * scale`. The three have the same sizes, and the integers have 8 bits.
struct Dequantized {
  /// Whether the scale and the zero point stay the same along the dimensions from `first` on.
  bool is_uniform_from(int64_t first) const;
  /// That of the integers as unsigned bytes, if one grid that is known before any call holds for all of them.
  std::optional<kernels::Grid> grid() const;

  Tensor integers;
  Tensor zero_point;
  Tensor scale;
  bool is_shifted = false;  ///< Whether the code did take off a zero point.
};

/// Bytes that are these float32 numbers, rounded to the grid. Signed ones are 128 less.
struct Quantized {
  Tensor reals;
  kernels::Grid grid;
};

/// The elements of `argument` that lie where `view` does in `made`, to which it broadcasts. Undefined unless they are
/// a strided view too.
Tensor matching_view(const Tensor& view, const TensorType& made, const Tensor& argument);

/// Looks back through constants, and through the instructions that it has been shown. What it finds may be read by
/// any later instruction.
class QuantizationPatterns {
 public:
  explicit QuantizationPatterns(const Dataflow& dataflow) : order_(dataflow) {}

  void add(const Instruction& instruction) { makers_[instruction.results[0].storage().get()] = &instruction; }

  /// A constant may have been rounded to 16 bits afterwards.
  std::optional<Dequantized> dequantized(const Tensor& view) const;
  /// For an instruction that converts to bytes.
  std::optional<Quantized> quantized(const Instruction& conversion) const;

  /// A view of an instruction's result, or of a derived constant, with the call that made it.
  struct Source {
    /// The argument's elements from which those of the view came. Undefined if there is no such view.
    Tensor argument(size_t index) const;

    Tensor view;
    TensorType made;
    std::span<const Value> args;
  };
  /// Nothing unless that operator made it.
  std::optional<Source> source(const Tensor& view, std::string_view operator_name) const;

 private:
  UpdateOrder order_;
  std::unordered_map<const Storage*, const Instruction*> makers_;
};

}  // namespace rush::cpu
