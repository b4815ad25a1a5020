#include "compiler/eager.h"

#include <algorithm>

#include "base/fork.h"
#include "base/memory.h"
#include "base/watchdog.h"
#include "compiler/dataflow/call_key.h"
#include "compiler/partition.h"
#include "core/format.h"
#include "ops/dispatch/step.h"

namespace rush::compiler {
namespace {

// Changing sizes and numbers would otherwise grow the table for ever.
constexpr size_t kMostCompiledCalls = 4096;

/// A number in a tensor, which is built into the call instead of being copied to the device.
bool is_wrapped_number(const Tensor& x) { return x.dim() == 0 && x.storage()->device() == nullptr; }

/// Visits the tensors that become inputs. The target of a write always does.
void for_each_input(const ops::Operator& op, ops::Args args, FunctionRef<void(const Tensor&)> visit) {
  for (const Value& arg : args) {
    const bool is_target = op.kind == ops::Operator::Kind::Write && &arg == args.data();
    for_each_tensor(arg, [&](const Tensor& x) {
      if (is_target || !is_wrapped_number(x)) visit(x);
    });
  }
}

/// The arguments with `replace(x)` for each input, and a copy of each wrapped number.
std::vector<Value> detached(const ops::Operator& op, ops::Args args, FunctionRef<Tensor(const Tensor&)> replace) {
  std::vector<Value> result;
  result.reserve(args.size());
  for (const Value& arg : args) {
    const bool is_target = op.kind == ops::Operator::Kind::Write && result.empty();
    const auto detach = [&](const Tensor& x) {
      return is_target || !is_wrapped_number(x) ? replace(x) : x.dense_copy(x.dtype());
    };
    if (!arg.is_list()) {
      result.push_back(arg.is_tensor() ? detach(arg.tensor()) : arg);
      continue;
    }
    // One tensor may stand twice in a list, and is then two inputs.
    std::vector<Value> items = arg.items();
    for (Value& item : items) item = item.is_tensor() ? detach(item.tensor()) : item;
    result.emplace_back(List(std::move(items)));
  }
  return result;
}

std::string key_of(const Target& target, const ops::Operator& op, ops::Args args) {
  const std::shared_ptr<Storage>& any_contents = made_once([] { return Storage::symbolic(INT64_MAX); });
  std::string key = {static_cast<char>(target.tf32), static_cast<char>(target.winograd),
                     static_cast<char>(target.has_aligned_inputs), static_cast<char>(context().default_dtype)};
  key += std::to_string(target.threads);
  append_to_key(key, op, detached(op, args, [&](const Tensor& x) { return Tensor(any_contents, x.type()); }));
  return key;
}

}  // namespace

struct EagerRunner::Compiled {
  PlanConstants constants;
  std::vector<Tensor> results;  // Symbolic.
  std::unique_ptr<Executable> executable;
  bool is_supported = false;
};

Value EagerRunner::run(Target target, const ops::Operator& op, ops::Args args) {
  checkpoint();
  Frame frame;
  for_each_input(op, args, [&](const Tensor& x) { frame.tensors.push_back(x); });
  target.is_eager = true;
  target.has_aligned_inputs = std::ranges::all_of(frame.tensors, [](const Tensor& x) {
    return (x.storage()->address() | x.offset() * size_of(x.dtype())) % 16 == 0;
  });
  const std::shared_ptr<const Compiled> compiled = compile(target, op, args);
  Accelerator& device = *target.backend->device();
  std::vector<Tensor> results;
  results.reserve(compiled->results.size());
  for (const Tensor& like : compiled->results) {
    results.emplace_back(Storage::allocate(like.storage()->size(), &device), like.type());
  }
  frame.tensors.insert(frame.tensors.end(), results.begin(), results.end());

  const Executable& executable = *compiled->executable;
  const auto arena = executable.arena_size() > 0 ? allocate(executable.arena_size()) : nullptr;
  const auto device_arena =
      executable.device_arena_size() > 0 ? device.allocate(executable.device_arena_size()) : nullptr;
  frame.arena = arena.get();
  frame.device_arena = device_arena.get();
  const bool is_write = op.kind == ops::Operator::Kind::Write;
  if (is_write) args[0].tensor().storage()->announce_write();
  if (!compiled->is_supported && context().transfers != nullptr) context().transfers->fell_back(op);
  executable.run(frame);
  return is_write ? Value() : ops::pack_results(results);
}

std::shared_ptr<const EagerRunner::Compiled> EagerRunner::compile(const Target& target, const ops::Operator& op,
                                                                  ops::Args args) {
  const std::string key = key_of(target, op, args);
  {
    const std::lock_guard lock(mutex_);
    if (const auto known = compiled_.find(key); known != compiled_.end()) return known->second;
  }

  Dataflow dataflow;
  Instruction call{.op = &op, .label = std::string(without_namespace(op.name()))};
  call.args = detached(op, args, [&](const Tensor& x) { return dataflow.inputs.emplace_back(new_buffer(x.type())); });
  ops::Step step = ops::Step::for_types();
  op.prepare(step, call.args);
  auto compiled = std::make_shared<Compiled>(Compiled{PlanConstants(pool_)});
  for (const ops::Step::Result& result : step.results()) {
    dataflow.outputs.push_back(compiled->results.emplace_back(new_buffer(result.type)).storage());
  }
  call.results = call.is_update() ? std::vector{new_buffer(args[0].tensor().type())} : compiled->results;
  compiled->is_supported = target.backend->supports(call);
  dataflow.instructions.push_back(std::move(call));
  {
    const ContextScope scope;
    context().budget = nullptr;  // What is compiled here outlives the model that first needed it.
    context().device = nullptr;
    compiled->executable = compile_in_parts(std::move(dataflow), target, [&](const Backend& backend, Dataflow part) {
      return backend.compile(std::move(part), target, compiled->constants);
    });
  }

  const std::lock_guard lock(mutex_);
  if (compiled_.size() == kMostCompiledCalls) compiled_.clear();
  return compiled_.try_emplace(key, std::move(compiled)).first->second;
}

}  // namespace rush::compiler
