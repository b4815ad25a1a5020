#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "core/nested.h"
#include "kernels/pointwise.h"
#include "ops/dispatch/operator.h"
#include "program/interpreter/trace.h"

namespace rush::convert {

/// One call of a primitive.
struct Instruction {
  const ops::Operator* op;
  std::vector<Value> args;
  std::vector<Tensor> results;                    ///< Each fills a buffer of its own.
  std::optional<kernels::Activation> activation;  ///< As its step reported it.
  std::string label;                              ///< The operator's name, and those of what was fused into it.
  interpret::Trace origin;                        ///< From the region's own function inwards.
  bool prefers_other_layout = false;              ///< Its kernel writes a result in another order than that lies in.
  bool is_elementwise = false;                    ///< Its step reported that.
};

/// New contents for an input, written when all instructions have run.
struct Update {
  size_t input;
  Tensor contents;
};

/// A straight line of primitives, typed and functional. A *buffer* is a symbolic storage: an input's, or one that a
/// single instruction fills and nothing changes. Arguments are strided views of buffers, so views need no
/// instruction. A tensor with real contents is a constant.
struct Dataflow {
  std::vector<Tensor> inputs;
  std::vector<Instruction> instructions;
  std::vector<std::shared_ptr<Storage>> outputs;  ///< The buffers that outlive a run. No two are the same.
  std::vector<Update> updates;
  std::vector<std::shared_ptr<const ops::Operator>> operators;  ///< Those that passes have made for it.
};

/// A walk over a long dataflow calls this with each instruction, to have those that it will come to fetched in time.
/// `direction` is 1 or -1.
void look_ahead(const Dataflow& dataflow, const Instruction& current, int direction = 1);

bool is_constant(const Tensor& tensor);

/// Visits the tensors among the arguments.
void for_each_tensor(const Instruction& instruction, FunctionRef<void(const Tensor&)> visit);
using rush::for_each_tensor;

/// One instruction a line, for tests and debugging.
std::string to_string(const Dataflow& dataflow);

}  // namespace rush::convert
