#include "compiler/dataflow/dataflow.h"

#include <algorithm>
#include <stdexcept>

#include "base/check.h"
#include "base/fork.h"
#include "core/layout.h"

namespace rush::compiler {

size_t Instruction::index_of(std::string_view name) const {
  const std::vector<Parameter>& parameters = op->signature.parameters;
  const auto found = std::ranges::find(parameters, name, &Parameter::name);
  if (found == parameters.end()) fail<std::logic_error>("{} has no parameter '{}'", op->name(), name);
  return found - parameters.begin();
}

const ops::Operator& fused_loop_operator() {
  return made_once([] {
    return ops::Operator{.signature = {.name = "rush::fused_loop", .variadic = true},
                         .kind = ops::Operator::Kind::Primitive};
  });
}

bool is_same_view(const Tensor& a, const Tensor& b) {
  return a.storage() == b.storage() && a.offset() == b.offset() && a.type() == b.type();
}

Tensor bytes_of(const std::shared_ptr<Storage>& storage) {
  return {storage, TensorType::contiguous(DType::UInt8, {storage->size()})};
}

Tensor new_buffer(const TensorType& type) {
  return {Storage::symbolic(checked_mul(extent(type), size_of(type.dtype))), type};
}

void for_each_tensor(const Instruction& instruction, FunctionRef<void(const Tensor&)> visit) {
  for (const Value& arg : instruction.args) {
    if (arg.kind() >= Value::Kind::Tensor) for_each_tensor(arg, visit);
  }
}

void replace_arguments(Instruction& instruction, FunctionRef<Tensor(const Tensor&)> replace) {
  for (Value& arg : instruction.args) {
    if (arg.identity() != nullptr) arg = map_tensors(arg, replace);
  }
  for (Instruction& inner : instruction.body) replace_arguments(inner, replace);
}

void look_ahead(const Dataflow& dataflow, const Instruction& current, int direction) {
  constexpr size_t kMostCached = 256;
  if (dataflow.instructions.size() <= kMostCached) return;
  // An instruction points to its arguments, they to tensors, and those to storages. Each level is fetched in turn.
  const auto ahead = [&](int64_t distance) -> const Instruction& {
    const int64_t position = &current - dataflow.instructions.data() + distance * direction;
    return dataflow.instructions[std::clamp<int64_t>(position, 0, dataflow.instructions.size() - 1)];
  };
  const auto for_tensors = [](const Instruction& instruction, const auto& visit) {
    for (const Tensor& x : instruction.results) visit(x);
    for (const Value& arg : instruction.args) {
      if (arg.is_tensor()) visit(arg.tensor());
    }
  };
  __builtin_prefetch(ahead(12).args.data());
  __builtin_prefetch(ahead(12).results.data());
  for_tensors(ahead(8), [](const Tensor& x) {
    for (const int offset : {0, 64, 128, 192}) __builtin_prefetch(static_cast<const char*>(x.identity()) + offset);
  });
  for_tensors(ahead(4), [](const Tensor& x) {
    for (const int offset : {-16, 48, 96})
      __builtin_prefetch(reinterpret_cast<const char*>(x.storage().get()) + offset);
  });
}

}  // namespace rush::compiler
