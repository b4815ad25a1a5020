#include "compiler/capture/converter.h"

#include <algorithm>
#include <set>

#include "base/check.h"
#include "base/context.h"
#include "base/watchdog.h"
#include "compiler/capture/plan_end.h"
#include "compiler/capture/scalar_inputs.h"
#include "core/format.h"
#include "core/storage.h"
#include "program/module/tree.h"

namespace rush::compiler {
namespace {

// A longer loop is left to the interpreter, with a plan for its body, since its length is likely to vary.
constexpr int64_t kMostTripsUnrolled = 16;
constexpr int64_t kMostTripsInAll = 4096;

/// The end of the dynamic nodes from `begin` on, which have only cheap ones between them and call nothing.
size_t end_of_dynamic_run(const Region& region, size_t begin, const std::set<NodeInModule>& dynamic_nodes) {
  using enum ir::Node::Kind;
  size_t end = begin;
  for (size_t i = begin; i < region.block.nodes.size(); ++i) {
    const ir::Node& node = region.block.nodes[i];
    const bool is_dynamic = dynamic_nodes.contains({&node, region.site.module});
    if (node.kind == Call || node.kind == CallMethod || !node.blocks.empty() || (node.kind == Operator && !is_dynamic))
      break;
    if (is_dynamic) end = i + 1;
  }
  return end;
}

}  // namespace

Conversion Converter::convert(const Environment& environment, const Region& region, FoldingPolicy policy) {
  // If conversion stops inside a node, its partial work is discarded, and the region is converted again up to that
  // node. It also starts again if it turns out to change something that it has taken as fixed.
  Conversion stopped{.end = region.block.nodes.size()};
  Conversion covered{.end = region.begin};
  while (stopped.end > region.begin) {
    Converter converter(environment, region, policy);
    Conversion attempt = converter.run(stopped.end);
    if (converter.importer_.has_folded_too_much() || !attempt.guards.is_current()) continue;
    if (!attempt.obstacle) {
      covered = std::move(attempt);
      break;
    }
    stopped = std::move(attempt);
  }
  if (stopped.obstacle) covered.guards.add_obstacle(stopped.guards, stopped.obstacle->cause);
  covered.obstacle = std::move(stopped.obstacle);
  if (policy.dynamic_nodes != nullptr)
    covered.plain_until = end_of_dynamic_run(region, covered.end, *policy.dynamic_nodes);
  return covered;
}

Converter::Converter(const Environment& environment, const Region& region, FoldingPolicy& policy)
    : Interpreter(environment.operators, environment.home),
      region_(region),
      policy_(policy),
      importer_(policy),
      emitter_(importer_, environment.pool, trace_),
      exporter_(importer_, emitter_),
      tape_(importer_, emitter_, exporter_),
      value_guards_(importer_, emitter_),
      log_(policy.logs_calls ? std::make_unique<CallLog>() : nullptr),
      registers_(region.registers.size()),
      is_known_(region.registers.size()) {
  trace_.push_back(region.site);
  hears_of_nodes_ = policy.hashes_nodes || policy.dynamic_nodes != nullptr;
}

Conversion Converter::run(size_t end) {
  const ContextScope scope;
  context().recorder = this;
  context().observer = nullptr;
  context().tracer = nullptr;
  size_t next = region_.begin;
  const auto stop = [&](const PlanEnd& why) -> Conversion {
    return {.end = next, .obstacle = Obstacle{why, trace_.back()}, .guards = std::move(importer_.guards())};
  };
  try {
    for (; next < end; ++next) {
      const ir::Node& node = region_.block.nodes[next];
      import_reads(node);
      execute(node, registers_);
    }
    next = end - 1;  // If a result can't leave the plan, the last node is the one to give up.
    bind_registers(end);
    std::optional<TapeEffects> tape = tape_.finish();
    Dataflow dataflow = emitter_.take_dataflow();
    const bool is_logged = log_ && log_->is_whole() && !tape_.is_active() && !importer_.has_scalar_inputs();
    return {.end = end,
            .guards = std::move(importer_.guards()),
            .dataflow = std::move(dataflow),
            .origins = emitter_.take_origins(),
            .effects = exporter_.take_effects(),
            .tape = std::move(tape),
            .node_hashes = std::move(node_hashes_),
            .log = is_logged ? std::move(log_) : nullptr};
  } catch (const PlanEnd& why) {
    return stop(why);
  } catch (const Error& error) {
    checkpoint();  // A timeout says nothing about the region.
    return stop({error.what(), PlanEnd::Cause::Failure});
  }
}

void Converter::import_reads(const ir::Node& node) {
  trace_.back().node = &node;
  for (const ir::Register r : node.reads) {
    if (!is_known_[r]) registers_[r] = importer_.from_register(r, region_.registers[r]);
    is_known_[r] = true;
  }
  for (const ir::Register r : node.outputs) is_known_[r] = true;
}

Value Converter::record(const ops::Operator& op, ops::Args args) {
  if (log_ == nullptr || tape_.is_active()) return emit(op, args);
  bool reads_written = false;
  for (const Value& arg : args)
    for_each_tensor(arg, [&](const Tensor& x) { reads_written = reads_written || emitter_.has_touched(*x.storage()); });
  return log_->add_part(op, args, reads_written, [&] { return emit(op, args); });
}

void Converter::before_evaluating(const Tensor& constant) {
  if (log_ != nullptr && log_->is_writing()) log_->add_evaluated(constant);
}

Value Converter::emit(const ops::Operator& op, ops::Args args) {
  if (op.kind == ops::Operator::Kind::Edit && importer_.is_outside(args[0])) return edit(op, args);
  if (op.kind == ops::Operator::Kind::Effect && tape_.admits(op, args)) return op.body(args);
  Value results = emitter_.record(op, args);
  if (!tape_.is_active() || !op.is_primitive()) return results;
  // The tape may take up these tensors, and those of the instruction must stay out of that.
  return map_tensors(results, [](const Tensor& y) { return Tensor(y.storage(), y.type(), y.offset()); });
}

/// The conversion edits its stand-in for the container, and each run then edits the real one.
Value Converter::edit(const ops::Operator& op, ops::Args args) {
  if (const std::optional<size_t> read = importer_.read_behind(args[0])) {
    importer_.will_edit(*read);
  } else if (!exporter_.has_assembled(args[0])) {
    throw PlanEnd{fmt::format("{} changes a container that was taken as fixed", without_namespace(op.name()))};
  }
  exporter_.edit(op, args);
  return op.body(args);
}

Value Converter::call_operator(const ir::Node& node, CallArguments arguments) {
  const auto call = [&](CallArguments plain) { return Interpreter::call_operator(node, plain); };
  const bool has_scalar_inputs =
      importer_.has_scalar_inputs() && std::ranges::any_of(arguments.values, Importer::is_scalar_input);
  if (has_scalar_inputs) return call_with_scalar_inputs(importer_, node.name, arguments, call);
  if (tape_.is_active() && policy_.guards_values) {
    if (std::optional<Value> number = value_guards_.read(node.name, arguments)) return *std::move(number);
  }
  const int64_t draws = emitter_.draw_count();
  Value result = log_ != nullptr && !tape_.is_active()
                     ? log_->add_call(node, arguments.values, [&] { return call(arguments); })
                     : call(arguments);
  if (emitter_.draw_count() == draws) value_guards_.note(node.name, arguments, result);
  return result;
}

void Converter::after_node(const ir::Node& node, const interpret::Registers& registers) {
  const NodeInModule place{&node, trace_.back().module};
  if (policy_.dynamic_nodes != nullptr && policy_.dynamic_nodes->contains(place)) refuse_dynamic_value();
  if (!policy_.hashes_nodes) return;
  uint64_t& hash = node_hashes_[place];
  for (const std::vector<ir::Register>* side : {&node.inputs, &node.outputs}) {
    for (const ir::Register r : *side) hash = add_shapes_and_numbers(hash, registers[r]);
  }
}

void Converter::inspect(std::span<const Value> values) {
  if (importer_.has_scalar_inputs() && std::ranges::any_of(values, Importer::is_scalar_input)) refuse_dynamic_value();
  if (log_ != nullptr && trace_.back().node->kind == ir::Node::Kind::Loop) log_->add_loop(values[0].to_int());
}

Value Converter::get_attr(const Value& object, const std::string& name) {
  const nn::Module* module = nn::as_module(object);
  if (module != nullptr && ir::Instance::find(object) == nullptr) return importer_.from_layer(*module, name);
  const ir::Instance& instance = ir::Instance::of(object);
  const std::optional<size_t> slot = instance.cls()->find_field(name);
  if (!slot) return constant(instance.attr(name));
  if (const auto found = assigned_.find({&instance, *slot}); found != assigned_.end()) return found->second;
  return instance.cls()->is_module ? importer_.from_module(object, *slot) : instance.slots()[*slot];
}

void Converter::set_attr(const Value& object, const std::string& name, Value value) {
  ir::Instance& instance = ir::Instance::of(object);
  const size_t slot = instance.slot_of(name);
  if (!instance.cls()->is_module && !importer_.is_outside(object)) return instance.set(slot, std::move(value));

  // What the slot holds now is only its first state, so one plan should serve this call and the next.
  instance.mark_state(slot);
  for_each_tensor(instance.slots()[slot], [](const Tensor& x) { x.storage()->mark_state(); });
  exporter_.assign(object, slot, value);
  assigned_[{&instance, slot}] = std::move(value);
}

Value Converter::call_foreign(nn::Module& module, std::string_view /*method*/, const Arguments& /*arguments*/) {
  throw PlanEnd{module.type_name() + (module.has_hooks() ? " has a hook" : " runs its own code")};
}

void Converter::begin_trip(int64_t trip, int64_t most_trips) {
  const bool counted = most_trips != INT64_MAX;
  if ((counted ? most_trips : trip + 1) > kMostTripsUnrolled || ++trips_ > kMostTripsInAll) {
    throw PlanEnd{"the loop is too long to unroll"};
  }
}

void Converter::bind_registers(size_t end) {
  Effects& effects = exporter_.effects();
  std::set<ir::Register> live;
  for (size_t i = region_.begin; i < end; ++i) {
    const ir::Node& node = region_.block.nodes[i];
    live.insert(node.outputs.begin(), node.outputs.end());
    for (const ir::Register r : node.releases) {
      if (live.erase(r) == 0) effects.releases.push_back(r);
    }
  }
  for (const ir::Register r : live) effects.bindings.push_back({r, exporter_.export_value(registers_[r])});
}

}  // namespace rush::compiler
