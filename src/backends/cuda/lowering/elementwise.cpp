#include "backends/cuda/lowering/elementwise.h"

#include <algorithm>

#include "backends/cuda/lowering/formulas.h"
#include "compiler/constants/evaluate.h"
#include "core/format.h"
#include "core/layout.h"
#include "ops/dispatch/elementwise.h"
#include "ops/dispatch/promotion.h"

namespace rush::cuda {
namespace {

using namespace compiler;

/// Writes a loop in which each thread loads four elements of each array, runs the body on each, and stores four.
class LoopWriter {
 public:
  LoopWriter(Program& program, const Tensor& result) : program_(program), kernel_("loop", result.sizes()) {
    kernel_.in_quads().array("y", result).type("Y", result.dtype());
  }

  void add(const Instruction& instruction) {
    if (may_fail(instruction)) program_.allow_faults(kernel_);
    const Tensor& result = instruction.results[0];
    const DType common = common_dtype(instruction);
    const DType computed = ops::compute_dtype(common);
    const std::string_view expression = expression_of(instruction);

    std::string operands;
    char letter = 'a';
    for (const Value& operand : operands_of(instruction)) {
      const DType rounded = ops::operand_dtype(operand, common, result.dtype());
      operands += fmt::format("      const T {} = {};\n", letter, operand.is_none() ? "0" : read(operand, rounded));
      if (expression.find("has_") != std::string_view::npos) {
        operands += fmt::format("      constexpr bool has_{} = {};\n", letter, !operand.is_none());
      }
      ++letter;
    }
    const std::string name = fmt::format("v{}", values_.size());
    body_ += fmt::format(
        "    const auto {} = [&] {{\n      using T = {};\n      using Result = {};\n{}"
        "      return convert<Result>({});\n    }}();\n",
        name, source_type(computed), source_type(result.dtype()), operands, expression);
    values_.emplace_back(result, name);
  }

  /// The name of an element of `x` in the body.
  std::string element_of(const Tensor& x) {
    const auto known = std::ranges::find_if(values_, [&](const auto& value) { return is_same_view(value.first, x); });
    if (known != values_.end()) return known->second;
    const std::string array = fmt::format("x{}", values_.size());
    kernel_.array(array, x).code(fmt::format("  const auto {0}_quad = load({0}, {0}_step, count);", array));
    return values_.emplace_back(x, array + "_quad.of[i]").second;
  }

  /// The latest value is the result.
  void launch() {
    program_.launch(
        kernel_.code(fmt::format("  Quad<Y> results;\n#pragma unroll\n  for (int i = 0; i < 4; ++i) {{\n{}"
                                 "    results.of[i] = convert<Y>({});\n  }}\n  store(y, y_step, count, results);",
                                 body_, values_.back().second)));
  }

 private:
  std::string read(const Value& operand, DType dtype) {
    if (operand.is_tensor() && (operand.tensor().dim() > 0 || !is_constant(operand.tensor()))) {
      return fmt::format("convert<T>(convert<{}>({}))", source_type(dtype), element_of(operand.tensor()));
    }
    const Tensor number = operand.is_tensor() ? evaluate(operand.tensor()) : ops::scalar_tensor(operand, dtype);
    const Tensor rounded = number.dense_copy(dtype);
    const DType computed = ops::compute_dtype(dtype);
    std::string name = fmt::format("n{}", numbers_++);
    kernel_.number(name, computed == DType::Int64 ? Value(rounded.item<int64_t>()) : rounded.item<double>(), computed);
    return name;
  }

  Program& program_;
  Kernel kernel_;
  std::vector<std::pair<Tensor, std::string>> values_;
  std::string body_;
  int numbers_ = 0;
};

}  // namespace

void lower_elementwise(Program& program, const Instruction& instruction) {
  LoopWriter loop(program, instruction.results[0]);
  for (const Instruction& inner : instruction.is_fused_loop() ? instruction.body : std::span(&instruction, 1)) {
    loop.add(inner);
  }
  loop.launch();
}

void copy(Program& program, const Tensor& to, const Tensor& from) {
  if (to.numel() == 0) return;
  LoopWriter loop(program, to);
  loop.element_of(from);
  loop.launch();
}

Tensor for_library(Program& program, const Tensor& x, const TensorType& layout) {
  if (!x.defined()) return x;
  const bool has_layout = x.dtype() == layout.dtype && x.sizes() == layout.sizes && lies_as(x.type(), layout.strides);
  if (has_layout && program.suits_library(x)) return viewed(x, layout.sizes, layout.strides);
  if (is_constant(x)) return program.pack(x, layout);
  const Tensor staged = new_buffer(layout);
  copy(program, staged, x);
  return staged;
}

}  // namespace rush::cuda
