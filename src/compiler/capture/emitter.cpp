#include "compiler/capture/emitter.h"

#include "base/check.h"
#include "compiler/capture/plan_end.h"
#include "core/format.h"
#include "core/layout.h"
#include "core/storage.h"
#include "ops/dispatch/step.h"
#include "ops/dispatch/table.h"

namespace rush::convert {
namespace {

using Kind = ops::Operator::Kind;

bool all_constant(const std::vector<Value>& args) {
  bool constant = true;
  for (const Value& arg : args) for_each_tensor(arg, [&](const Tensor& x) { constant = constant && is_constant(x); });
  return constant;
}

Tensor bytes_of(const std::shared_ptr<Storage>& storage) {
  return {storage, TensorType::contiguous(DType::UInt8, {storage->size()})};
}

bool fills_storage(const Tensor& x) {
  return x.numel() * size_of(x.dtype()) == x.storage()->size() && is_dense(x.type());
}

const ops::Operator& builtin(std::string_view name, const std::vector<Value>& args) {
  std::vector<Value> bound;
  return *ops::OperatorTable::builtin().resolve(name, std::span(args), bound);
}

std::string short_name(const ops::Operator& op) { return std::string(without_namespace(op.name())); }

}  // namespace

Value Emitter::record(const ops::Operator& op, ops::Args args) {
  if (op.kind == Kind::Effect) throw PlanEnd{short_name(op) + " acts outside the plan"};
  if (op.kind == Kind::Edit) {
    if (importer_.is_outside(args[0])) throw PlanEnd{short_name(op) + " changes a container from outside the plan"};
    return op.body(args);
  }
  std::vector<Value> translated;
  translated.reserve(args.size());
  for (const Value& arg : args) {
    // An instruction outlives the call, and the model may go on to edit a list.
    translated.push_back(
        map_tensors(arg.is_list() ? List(arg.items()) : arg, [&](const Tensor& x) { return current(x); }));
  }
  if (op.kind != Kind::Write) return apply(op, std::move(translated));
  write(args[0].tensor(), translated[1].tensor());
  return {};
}

void Emitter::refuse_gradients() { throw PlanEnd{"it needs gradients", true}; }

const std::shared_ptr<Storage>& Emitter::contents_of(const std::shared_ptr<Storage>& storage) const {
  const auto found = written_.find(storage.get());
  return found == written_.end() ? storage : found->second.contents;
}

Tensor Emitter::current(const Tensor& x) const {
  const std::shared_ptr<Storage>& contents = contents_of(x.storage());
  return contents == x.storage() ? x : Tensor(contents, x.type(), x.offset());
}

Value Emitter::apply(const ops::Operator& op, std::vector<Value> args) {
  if (op.kind != Kind::Random && all_constant(args)) return ops::run_eagerly(op, args);
  if (op.kind == Kind::Reader) throw PlanEnd{short_name(op) + " needs the values in a tensor"};
  return emit(op, std::move(args));
}

Value Emitter::emit(const ops::Operator& op, std::vector<Value> args) {
  constexpr size_t kMostInstructions = 1 << 17;  // Inlining calls could make any number.
  if (dataflow_.instructions.size() == kMostInstructions) throw PlanEnd{"the plan would be too long"};
  ops::Step step = ops::Step::for_types();
  op.prepare(step, args);
  Instruction& instruction = dataflow_.instructions.emplace_back(
      Instruction{&op, std::move(args), {}, step.activation, short_name(op), trace_});
  instruction.is_elementwise = step.elementwise.has_value();
  for (const ops::Step::Result& result : step.results()) {
    const int64_t bytes = checked_mul(extent(result.type), size_of(result.type.dtype));
    instruction.results.emplace_back(Storage::symbolic(bytes), result.type);
    if (result.kernel_strides.size() == result.type.sizes.size() && !lies_as(result.type, result.kernel_strides))
      instruction.prefers_other_layout = true;
  }
  return ops::pack_results(instruction.results);
}

void Emitter::write(const Tensor& target, const Tensor& source) {
  const std::shared_ptr<Storage>& storage = target.storage();
  // A weight that the model writes is state. Releasing it outdates this conversion, and the next takes it as an input.
  storage->hold_as(Storage::Role::None);
  if (const std::optional<size_t> input = importer_.input_of(*storage)) importer_.will_update(*input);

  const auto call = [&](std::string_view name, std::vector<Value> args) {
    const ops::Operator& op = builtin(name, args);
    return apply(op, std::move(args)).tensor().storage();
  };
  std::shared_ptr<Storage> contents;
  if (!fills_storage(target)) {
    contents = call("rush::overwrite", {bytes_of(contents_of(storage)), source, target.dtype(), target.sizes(),
                                        target.strides(), target.offset()});
  } else if (fills_storage(source) && source.dtype() == target.dtype() && lies_as(source.type(), target.strides())) {
    contents = source.storage();
  } else {
    contents = call("rush::copy", {source, target.dtype(), target.sizes(), target.strides()});
  }
  written_[storage.get()] = {storage, std::move(contents)};
}

std::shared_ptr<Storage> Emitter::emit_copy(const std::shared_ptr<Storage>& contents) {
  const Tensor bytes = bytes_of(contents);
  std::vector<Value> args = {bytes, DType::UInt8, bytes.sizes(), bytes.strides()};
  const ops::Operator& op = builtin("rush::copy", args);
  return emit(op, std::move(args)).tensor().storage();
}

size_t Emitter::output_for(const std::shared_ptr<Storage>& storage) {
  const auto [entry, is_new] = output_of_storage_.emplace(storage.get(), dataflow_.outputs.size());
  if (!is_new) return entry->second;
  // Each storage needs memory of its own on every run, which a constant, an input and another's output can't give it.
  const std::shared_ptr<Storage>& contents = contents_of(storage);
  const bool is_free =
      contents->is_symbolic() && !importer_.input_of(*contents) && claimed_.insert(contents.get()).second;
  dataflow_.outputs.push_back(is_free ? contents : emit_copy(contents));
  return entry->second;
}

Dataflow Emitter::finish() {
  dataflow_.inputs = importer_.inputs();
  for (size_t input = 0; input < dataflow_.inputs.size(); ++input) {
    const Tensor& twin = dataflow_.inputs[input];
    if (!written_.contains(twin.storage().get())) continue;
    // Updates are made one after another, so none may read an input.
    const std::shared_ptr<Storage>& contents = contents_of(twin.storage());
    dataflow_.updates.push_back(
        {input, Tensor(importer_.input_of(*contents) ? emit_copy(contents) : contents, twin.type())});
  }
  return std::move(dataflow_);
}

}  // namespace rush::convert
