// The compiler's intermediate representation. docs/architecture.md follows a model through it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "core/nested.h"
#include "core/storage.h"
#include "ops/dispatch/operator.h"

namespace rush::compiler {

/// Says that some instructions in a row run together, a band of their rows at a time. The rows of each are `parts`
/// equal parts, and a band is `band` of those, or fewer at the end.
struct Bands {
  size_t length;  ///< The number of instructions.
  int64_t parts;
  int64_t band;
};

/// One call of a primitive.
///
/// An *update* is the call of a primitive that writes to its first argument. Its result is the next version of that
/// argument's buffer: it lies in the same memory, so nothing after the update may read the older version.
///
/// A *fused loop* computes the elementwise instructions in its `body` in one pass over memory. Its arguments are what
/// those read from outside the body, and its result is that of the last.
struct Instruction {
  const ops::Operator* op;
  std::vector<Value> args;      ///< One for each parameter of the operator's schema.
  std::vector<Tensor> results;  ///< Each in a buffer of its own.
  std::string label;            ///< The operator's name, and those of what was fused into it.
  std::vector<Instruction> body;

  // Instructions are numbered as they are captured.
  uint32_t origin = 0;    ///< The number of the first that its operator's call made, which says where that call is.
  uint32_t position = 0;  ///< The number of the one whose place it has in the program's order.

  bool is_elementwise = false;        ///< A fused loop may hold it. Capture says so of float32 and float64 calls.
  DType loop_dtype = DType::Float32;  ///< If so, what it computes in. All the instructions of a loop agree on that.
  bool prefers_other_layout = false;  ///< A result would cost less with other strides than PyTorch gives it.
  std::optional<Bands> bands;         ///< For the instructions from this one on.

  bool is(std::string_view operator_name) const { return op->name() == operator_name; }
  bool is_update() const { return op->kind == ops::Operator::Kind::Write; }
  bool is_fused_loop() const { return !body.empty(); }

  /// The argument that the schema calls `name`.
  const Value& operator[](std::string_view name) const { return args[index_of(name)]; }
  Value& operator[](std::string_view name) { return args[index_of(name)]; }
  size_t index_of(std::string_view name) const;
};

/// A straight line of typed instructions in SSA form. A *buffer* is a symbolic storage that is an input, or that one
/// instruction fills. Arguments are strided views of buffers and constants, so a view needs no instruction.
struct Dataflow {
  std::vector<Tensor> inputs;  ///< Each spans its buffer.
  std::vector<Instruction> instructions;
  /// The buffers whose memory the caller supplies and keeps, each in its first version. No two are the same.
  std::vector<std::shared_ptr<Storage>> outputs;
};

class PoolEntry;

/// A result of a primitive whose arguments are all constants. It is computed when something needs its elements, so
/// passes can still see how it is made, and plans can share it.
struct DerivedConstant {
  const ops::Operator* op;
  std::vector<Value> args;
  size_t result;  ///< Which of the results it is. That of an update is a changed copy of the first argument's storage.
  int depth;      ///< The length of the longest chain of derived constants that ends in it.
  uint64_t id;    ///< Equal only for constants with equal contents.
  std::shared_ptr<PoolEntry> entry;
};

/// The operator of fused loops. Only a back end can prepare it.
const ops::Operator& fused_loop_operator();

/// Whether its contents are known before any call: it is a weight, a literal, or derived from those.
inline bool is_constant(const Storage& storage) {
  return !storage.is_symbolic() || storage.derived_constant() != nullptr;
}
inline bool is_constant(const Tensor& x) { return is_constant(*x.storage()); }

bool is_same_view(const Tensor& a, const Tensor& b);
/// A tensor that spans the storage.
Tensor bytes_of(const std::shared_ptr<Storage>& storage);
/// A new buffer, and a tensor that spans it.
Tensor new_buffer(const TensorType& type);

/// Visits the tensors among the arguments.
void for_each_tensor(const Instruction& instruction, FunctionRef<void(const Tensor&)> visit);
using rush::for_each_tensor;
/// Replaces the tensors among the arguments, in the body too.
void replace_arguments(Instruction& instruction, FunctionRef<Tensor(const Tensor&)> replace);

/// Prefetches the instructions that a walk will reach soon after `current`, since a long dataflow doesn't fit in the
/// processor's caches. `direction` is 1 or -1.
void look_ahead(const Dataflow& dataflow, const Instruction& current, int direction = 1);

/// One instruction a line. Buffers are `%0`, `%1`, ... and constants are `$0`, `$1`, ...
std::string to_string(const Dataflow& dataflow);

/// Throws a `std::logic_error` that names the first rule that the dataflow breaks.
void verify(const Dataflow& dataflow);

}  // namespace rush::compiler
