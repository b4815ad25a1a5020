#include "ops/dispatch/dispatch.h"

#include "base/check.h"
#include "base/context.h"
#include "core/accelerator.h"
#include "core/format.h"
#include "core/layout.h"
#include "core/nested.h"
#include "core/overlap.h"
#include "core/storage.h"
#include "ops/aten/tensor/growing.h"
#include "ops/autograd/saved.h"
#include "ops/autograd/variable.h"
#include "ops/dispatch/step.h"
#include "ops/dispatch/table.h"
#include "ops/dispatch/taping.h"
#include "ops/quantized/compressed.h"
#include "ops/quantized/forms.h"
#include "rushlight/ops/call.h"
#include "rushlight/ops/functions.h"

namespace rush {
namespace ops {
namespace {

/// The arguments of a write, with a copy in place of any that the write would change while reading it.
Values apart_from_target(Args args) {
  Values apart(args.begin(), args.end());
  for (size_t i = 1; i < args.size(); ++i) {
    if (!args[i].is_tensor()) continue;
    const Tensor& x = args[i].tensor();
    if (!overlap(args[0].tensor(), x)) continue;
    apart[i] = expand(x.view_at(distinct_sizes(x.type()), x.strides(), x.offset()).dense_copy(x.dtype()), x.sizes());
  }
  return apart;
}

/// The device of the first argument that is on one, or else the context's. Traced code does its arithmetic on sizes in
/// tiny tensors, which stay on the host.
Accelerator* device_for(const Operator& op, Args args) {
  constexpr int64_t kMostElementsOnTheHost = 8;
  Accelerator* device = nullptr;
  bool are_tiny = true;
  for (const Value& arg : args) {
    for_each_tensor(arg, [&](const Tensor& x) {
      if (device == nullptr) device = x.storage()->device();
      are_tiny = are_tiny && x.numel() <= kMostElementsOnTheHost;
    });
  }
  if (device != nullptr || context().device == nullptr) return device;
  Step step = Step::for_types();
  op.prepare(step, args);
  for (const Step::Result& result : step.results())
    are_tiny = are_tiny && result.type.sizes.product() <= kMostElementsOnTheHost;
  return are_tiny ? nullptr : context().device;
}

Value run_primitive(const Operator& op, Args args) {
  if (Accelerator* device = Accelerator::any_exists() ? device_for(op, args) : nullptr) return device->run(op, args);
  if (Tensor result = run_on_growing(op, args); result.defined()) return result;
  if (Tensor result = run_on_compressed(op, args); result.defined()) return result;
  Step step;
  op.prepare(step, args);
  return step.run_once();
}

Value run_write(const Operator& op, Args args) {
  const Tensor& target = args[0].tensor();
  const uint64_t writes = target.storage()->writes();
  run_primitive(op, apart_from_target(args));
  if (autograd::is_data(target)) autograd::Saved::overlook_writes(*target.storage(), writes);
  return {};
}

}  // namespace

Value dispatch(const Operator& op, Args args) {
  if (const QuantizedForm form = quantized_form(op, args)) return form(op, args);
  const bool needs_tape =
      op.kind != Operator::Kind::Edit && op.kind != Operator::Kind::Effect && autograd::must_tape(args);
  if (op.kind == Operator::Kind::Composite && (!needs_tape || autograd::rule_for(op) == nullptr))
    return op.is_view ? autograd::take_views(op, args) : op.body(args);
  if (needs_tape) return autograd::tape(op, args);
  Recorder* recorder = context().recorder;
  return recorder != nullptr ? recorder->record(op, args) : run_eagerly(op, args);
}

Value run_eagerly(const Operator& op, Args args) {
  const ContextScope scope;
  context().recorder = nullptr;
  if (!op.is_primitive()) return op.body(args);
  return op.kind == Operator::Kind::Write ? run_write(op, args) : run_primitive(op, args);
}

Value pack_results(std::span<const Tensor> results) {
  return results.size() == 1 ? Value(results[0]) : Tuple(std::vector<Value>(results.begin(), results.end()));
}

Value call_builtin(std::string_view name, const Arguments& arguments) {
  return OperatorTable::builtin().call(name, arguments);
}

void blame(Error& error, std::string_view operator_name) {
  if (dynamic_cast<ModelError*>(&error) != nullptr) return;
  const bool ours = operator_name.starts_with("aten::") || operator_name.starts_with("rush::");
  error.name_subject(operator_name.substr(ours ? 6 : 0));
}

}  // namespace ops

Value call_operator(std::string_view name, const Arguments& arguments) {
  try {
    return ops::call_builtin(name, arguments);
  } catch (Error& error) {
    ops::blame(error, name);
    throw;
  }
}

DType get_default_dtype() { return context().default_dtype; }

void set_default_dtype(DType dtype) {
  check(is_floating(dtype), "the default dtype must be floating-point, but it is {}", dtype);
  context().default_dtype = dtype;
}

std::vector<std::string> operator_schemas() {
  std::vector<std::string> schemas = ops::OperatorTable::builtin().schemas();
  std::erase_if(schemas, [](const std::string& schema) { return schema.starts_with("rush::"); });
  return schemas;
}

}  // namespace rush
