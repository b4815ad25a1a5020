#include "compiler/dataflow/calls.h"

#include <algorithm>
#include <utility>

#include "core/format.h"
#include "core/layout.h"
#include "ops/dispatch/step.h"
#include "ops/dispatch/table.h"

namespace rush::compiler {
namespace {

/// A loop's body can read only the instruction's own tensors, and numbers.
bool fits_in_loop(const ops::Step& step, ops::Args args) {
  const bool has_floats =
      step.elementwise && (step.elementwise->common == DType::Float32 || step.elementwise->common == DType::Float64);
  return has_floats && std::ranges::all_of(step.elementwise->operands, [&](const Tensor& x) {
           return (x.dim() == 0 && !x.storage()->is_symbolic()) ||
                  std::ranges::count(args, x.identity(), &Value::identity) > 0;
         });
}

}  // namespace

Instruction make_instruction(const ops::Operator& op, std::vector<Value> args) {
  ops::Step step = ops::Step::for_types();
  op.prepare(step, args);
  Instruction instruction{.op = &op, .args = std::move(args), .label = std::string(without_namespace(op.name()))};
  instruction.is_elementwise = fits_in_loop(step, instruction.args);
  if (instruction.is_elementwise) instruction.loop_dtype = step.elementwise->common;
  for (const ops::Step::Result& result : step.results()) {
    instruction.results.push_back(new_buffer(result.type));
    if (result.kernel_strides.size() == result.type.sizes.size() && !lies_as(result.type, result.kernel_strides))
      instruction.prefers_other_layout = true;
  }
  return instruction;
}

Instruction make_instruction(std::string_view name, std::vector<Value> args) {
  std::vector<Value> bound;
  const ops::Operator& op = *ops::OperatorTable::builtin().resolve(name, ops::Args(args), bound);
  return make_instruction(op, std::move(args));
}

Instruction make_copy(const Tensor& source, const TensorType& type) {
  return make_instruction("rush::copy", {source, type.dtype, type.sizes, type.strides});
}

}  // namespace rush::compiler
