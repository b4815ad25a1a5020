#include "compiler/capture/emitter.h"

#include <algorithm>
#include <utility>

#include "compiler/capture/plan_end.h"
#include "compiler/constants/evaluate.h"
#include "compiler/dataflow/calls.h"
#include "compiler/dataflow/kept.h"
#include "core/format.h"
#include "core/layout.h"
#include "ops/autograd/saved.h"
#include "ops/autograd/variable.h"
#include "ops/dispatch/table.h"

namespace rush::compiler {
namespace {

using Kind = ops::Operator::Kind;

bool all_constant(ops::Args args) {
  bool constant = true;
  for (const Value& arg : args) for_each_tensor(arg, [&](const Tensor& x) { constant = constant && is_constant(x); });
  return constant;
}

bool fills_storage(const Tensor& x) {
  return x.numel() * size_of(x.dtype()) == x.storage()->size() && is_dense(x.type());
}

/// Whether two views of one buffer span some of the same bytes.
bool spans_meet(const Tensor& a, const Tensor& b) {
  const auto begin = [](const Tensor& x) { return x.offset() * size_of(x.dtype()); };
  const auto end = [&](const Tensor& x) { return begin(x) + extent(x.type()) * size_of(x.dtype()); };
  return a.storage() == b.storage() && begin(a) < end(b) && begin(b) < end(a);
}

const ops::Operator& builtin(std::string_view name, ops::Args args) {
  std::vector<Value> bound;
  return *ops::OperatorTable::builtin().resolve(name, args, bound);
}

bool is_same_site(const interpret::Site& a, const interpret::Site& b) {
  return a.node == b.node && a.module == b.module;
}

std::string short_name(const ops::Operator& op) { return std::string(without_namespace(op.name())); }

}  // namespace

Value Emitter::record(const ops::Operator& op, ops::Args args) {
  switch (op.kind) {
    case Kind::Effect:
      throw PlanEnd{short_name(op) + " acts outside the plan"};
    case Kind::Edit:
      return op.body(args);
    case Kind::Reader: {
      const std::vector<Value> known = current(args);
      if (!all_constant(known)) throw PlanEnd{short_name(op) + " needs the values in a tensor"};
      return read_constants(op, known);
    }
    case Kind::Write:
      write(op, args);
      return {};
    default:
      return call(op, args);
  }
}

void Emitter::before_taping(const Tensor& /*x*/, Taping /*use*/) {
  throw PlanEnd{"it needs gradients", PlanEnd::Cause::Gradients};
}

const std::shared_ptr<Storage>& Emitter::contents_of(const std::shared_ptr<Storage>& storage) const {
  const auto found = written_.find(storage.get());
  const std::shared_ptr<Storage>* contents = found == written_.end() ? &storage : &found->second.contents;
  while (moved_.contains(contents->get())) contents = &moved_.at(contents->get());
  return *contents;
}

Tensor Emitter::current(const Tensor& x) const {
  const std::shared_ptr<Storage>& contents = contents_of(x.storage());
  // A tensor that knows of gradients would keep the tape alive for as long as the plan.
  return contents == x.storage() && !x.variable() ? x : Tensor(contents, x.type(), x.offset());
}

std::vector<Value> Emitter::current(ops::Args args) const {
  std::vector<Value> translated;
  translated.reserve(args.size());
  for (const Value& arg : args) {
    // An instruction outlives the call, and the model may go on to edit a list.
    translated.push_back(
        map_tensors(arg.is_list() ? List(arg.items()) : arg, [&](const Tensor& x) { return current(x); }));
  }
  return translated;
}

Emitter::Written& Emitter::track(const std::shared_ptr<Storage>& storage) {
  const auto [entry, is_new] = written_.try_emplace(storage.get());
  if (is_new) entry->second = {storage, storage, importer_.input_of(*storage) ? storage : nullptr};
  return entry->second;
}

Value Emitter::call(const ops::Operator& op, ops::Args args) {
  std::vector<Value> translated = current(args);
  if (op.kind != Kind::Random && all_constant(translated)) return pool_.derive(op, std::move(translated));
  if (op.kind == Kind::Random) ++draw_count_;
  Instruction instruction = make_instruction(op, std::move(translated));
  if (!instruction.is_elementwise && !out_of_date_.empty()) {
    write_back();
    instruction.args = current(args);
  }
  return ops::pack_results(append(std::move(instruction)));
}

const std::vector<Tensor>& Emitter::append(Instruction instruction) {
  constexpr size_t kMostInstructions = 1 << 17;  // Inlining calls could make any number.
  if (origins_.size() == kMostInstructions) throw PlanEnd{"the plan would be too long"};
  instruction.origin = instruction.position = origins_.size();
  if (!origins_.empty() && std::ranges::equal(origins_.back(), trace_, is_same_site))
    instruction.origin = dataflow_.instructions.back().origin;
  origins_.push_back(trace_);
  return dataflow_.instructions.emplace_back(std::move(instruction)).results;
}

/// A copy can't fail, so it needs no write-back before it.
Tensor Emitter::emit_copy(const Tensor& source, const TensorType& type) { return append(make_copy(source, type))[0]; }

std::shared_ptr<Storage> Emitter::emit_copy(const std::shared_ptr<Storage>& buffer) {
  const Tensor bytes = bytes_of(buffer);
  return emit_copy(bytes, bytes.type()).storage();
}

void Emitter::write(const ops::Operator& op, ops::Args args) {
  const Tensor& target = args[0].tensor();
  if (const std::optional<size_t> input = importer_.input_of(*target.storage())) importer_.will_update(*input);
  if (target.storage()->is_weight()) importer_.will_update(*target.storage());
  if (has_saved_tensors_ && !target.storage()->is_weight() && !autograd::is_data(target))
    autograd::Saved::drop_overwritten(*target.storage());
  Written& written = track(target.storage());
  if (op.name() == "rush::write" && fills_storage(target) &&
      replace_contents(written, target, current(args[1].tensor()))) {
    return;
  }
  if (std::vector<Value> known = current(args); !written.home && all_constant(known)) {
    written.contents = pool_.derive(op, std::move(known)).tensor().storage();
    return;
  }

  write_back();
  const std::shared_ptr<Storage> contents = contents_of(target.storage());
  if (!written.home && (is_constant(*contents) || is_home(*contents))) written.contents = emit_copy(contents);
  emit_update(written, op, current(args));
}

/// Takes a write to a whole storage without an update, unless an update is the cheaper way.
bool Emitter::replace_contents(Written& written, const Tensor& target, const Tensor& source) {
  if (fills_storage(source) && source.dtype() == target.dtype() && lies_as(source.type(), target.strides())) {
    written.contents = source.storage();
    shared_.insert(source.storage().get());
    if (written.home) out_of_date_.push_back(target);
    return true;
  }
  if (written.home) return false;
  if (is_constant(source)) {
    const Value args[] = {source, target.dtype(), target.sizes(), target.strides()};
    written.contents = pool_.derive(builtin("rush::copy", args), {std::begin(args), std::end(args)}).tensor().storage();
  } else {
    written.contents = emit_copy(source, target.type()).storage();
  }
  return true;
}

/// The first argument is a view of a buffer that the storage may overwrite: its home, or contents that are no home.
void Emitter::emit_update(Written& written, const ops::Operator& op, std::vector<Value> args) {
  const Tensor target = args[0].tensor();
  const std::shared_ptr<Storage>& before = target.storage();
  for (Value& arg : std::span(args).subspan(1)) {
    if (!arg.is_tensor() || !spans_meet(arg.tensor(), target)) continue;
    arg = emit_copy(arg.tensor(), TensorType::contiguous(arg.tensor().dtype(), arg.tensor().sizes()));
  }
  // Most often nothing reads the other storages again, and this copy is dropped as dead.
  if (shared_.contains(before.get())) shared_.insert((moved_[before.get()] = emit_copy(before)).get());

  Instruction update = make_instruction(op, std::move(args));
  written.contents = Storage::symbolic(before->size());
  update.results = {Tensor(written.contents, target.type(), target.offset())};
  append(std::move(update));
  const auto earlier = first_version_.find(before.get());
  first_version_.emplace(written.contents.get(), earlier != first_version_.end() ? earlier->second : before);
  if (written.home) homes_.insert((written.home = written.contents).get());
}

uint32_t Emitter::write_back() {
  for (const Tensor& whole : std::exchange(out_of_date_, {})) {
    Written& written = written_.at(whole.storage().get());
    const Tensor source = current(whole);
    if (source.storage() == written.home) continue;
    std::vector<Value> args = {Tensor(written.home, whole.type()), source};
    const ops::Operator& op = builtin("rush::write", args);
    emit_update(written, op, std::move(args));
  }
  return origins_.size();
}

size_t Emitter::output_for(const std::shared_ptr<Storage>& storage) {
  Written& written = track(storage);
  if (written.output) return *written.output;
  // Each output needs memory of its own on every run, which a constant and another's home can't give it.
  const std::shared_ptr<Storage> contents = contents_of(storage);
  written.home = written.contents = is_constant(*contents) || is_home(*contents) ? emit_copy(contents) : contents;
  homes_.insert(written.home.get());
  const auto first = first_version_.find(written.home.get());
  dataflow_.outputs.push_back(first != first_version_.end() ? first->second : written.home);
  return written.output.emplace(dataflow_.outputs.size() - 1);
}

bool Emitter::is_output(const Storage& storage) const {
  const auto found = written_.find(&storage);
  return found != written_.end() && found->second.output;
}

void Emitter::keep(std::vector<Value> views) { append(make_instruction(keep_operator(), {List(std::move(views))})); }

Dataflow Emitter::take_dataflow() {
  write_back();
  for (const auto& [storage, written] : written_) {
    if (has_saved_tensors_ && !storage->is_weight()) written.storage->history() = nullptr;
  }
  dataflow_.inputs = importer_.inputs();
  return std::move(dataflow_);
}

}  // namespace rush::compiler
