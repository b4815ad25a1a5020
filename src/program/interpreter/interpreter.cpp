#include "program/interpreter/interpreter.h"

#include <algorithm>
#include <utility>

#include "base/budget.h"
#include "base/check.h"
#include "base/context.h"
#include "base/watchdog.h"
#include "core/borrowed_values.h"
#include "core/format.h"
#include "core/nested.h"
#include "core/packed.h"
#include "ops/dispatch/dispatch.h"
#include "program/interpreter/autocast.h"
#include "program/module/properties.h"
#include "program/module/tree.h"
#include "program/source/layer_code.h"

namespace rush::interpret {
namespace {

using Kind = ir::Node::Kind;

Values read(const std::vector<ir::Register>& sources, const Registers& registers) {
  Values values;
  values.reserve(sources.size());
  for (const ir::Register r : sources) values.push_back(registers[r]);
  return values;
}

void assign(const std::vector<ir::Register>& targets, std::span<const Value> values, Registers& registers) {
  check(values.size() == targets.size(), "expected {} values, but got {}", targets.size(), values.size());
  for (size_t i = 0; i < targets.size(); ++i) registers[targets[i]] = values[i];
}

Dict make_dict(ops::Args inputs) {
  std::vector<Dict::Entry> entries;
  for (size_t i = 0; i < inputs.size(); i += 2) entries.emplace_back(inputs[i], inputs[i + 1]);
  return Dict(std::move(entries));
}

Value as_declared_by(const ir::Node& node, const Value& container) {
  return node.type.kind == Type::Kind::Any ? container : container.declare(std::make_shared<const Type>(node.type));
}

bool sorts_objects(const ir::Node& node, ops::Args inputs) {
  return !inputs.empty() && inputs[0].is_list() && (node.name == "aten::sort" || node.name == "aten::sorted") &&
         !inputs[0].items().empty() && inputs[0].items()[0].is_object();
}

}  // namespace

Value Interpreter::call(const ir::Function& function, Values arguments) {
  const ir::Graph& graph = function.graph();
  Registers registers(graph.register_count);
  assign(graph.body.parameters, std::exchange(arguments, {}), registers);
  return run_function(function, registers);
}

/// Its parameters have been assigned.
Value Interpreter::run_function(const ir::Function& function, Registers& registers) {
  check_limit<Error>(&Limits::call_depth, trace_.size() + 1, "calls are nested too deeply");
  const ir::Block& body = function.graph().body;
  const bool is_method = body.parameters.size() > function.signature().parameters.size();
  const nn::Module* self = is_method ? nn::as_module(registers[body.parameters[0]]) : nullptr;
  trace_.push_back({&function, self != nullptr || trace_.empty() ? self : trace_.back().module, nullptr});
  run_block(body, registers);
  trace_.pop_back();
  return std::move(registers[body.results[0]]);
}

/// It finds its parameters in their registers, and leaves its results in theirs.
void Interpreter::run_block(const ir::Block& block, Registers& registers) {
  check_stack();
  RegionRunner* const runner = runner_;
  size_t plain_until = 0;
  for (size_t i = 0; i < block.nodes.size(); ++i) {
    if (runner != nullptr && i >= plain_until) {
      const RegionRunner::Progress progress = runner->run(block, i, registers, trace_);
      i = progress.next;
      plain_until = progress.plain_until;
      if (i == block.nodes.size()) break;
    }
    runner_ = i < plain_until ? nullptr : runner;
    if (block.nodes[i].kind == Kind::Operator) checkpoint();
    execute(block.nodes[i], registers);
  }
  runner_ = runner;
}

void Interpreter::execute(const ir::Node& node, Registers& registers) {
  trace_.back().node = &node;
  const auto input = [&](size_t i) -> const Value& { return registers[node.inputs[i]]; };
  switch (node.kind) {
    case Kind::Constant:
      registers[node.outputs[0]] = constant(node.constant);
      break;
    case Kind::GetAttr:
      registers[node.outputs[0]] = read_attribute(node, input(0));
      break;
    case Kind::SetAttr:
      set_attr(input(0), node.name, input(1));
      break;
    case Kind::Unpack:
      assign(node.outputs, input(0).items(), registers);
      break;
    case Kind::If:
      run_branch(node, node.blocks[input(0).to_bool() ? 0 : 1], registers);
      break;
    case Kind::Loop:
      run_loop(node, registers);
      break;
    case Kind::With:
      run_with(node, registers);
      break;
    default:
      registers[node.outputs[0]] = evaluate(node, registers);
  }
  if (hears_of_nodes_) after_node(node, registers);
  for (const ir::Register r : node.releases) registers[r] = Value();
}

Value Interpreter::evaluate(const ir::Node& node, const Registers& registers) {
  BorrowedValues borrowed(node.inputs.size());
  for (const ir::Register r : node.inputs) borrowed.push_back(registers[r]);
  const Args inputs = borrowed.values();
  switch (node.kind) {
    case Kind::Operator:
      return evaluate_operator(node, inputs);
    case Kind::Call:
      return invoke(*node.function, inputs, 0, node);
    case Kind::CallMethod:
      return call_method(node.name, inputs, node);
    case Kind::New:
      return std::shared_ptr<Object>(std::make_shared<ir::Instance>(node.cls));
    case Kind::MakeTuple:
      inspect(inputs);
      return Tuple({inputs.begin(), inputs.end()}, node.type.names);
    case Kind::MakeList:
      inspect(inputs);
      return as_declared_by(node, list_of(inputs));
    case Kind::MakeDict:
      inspect(inputs);
      return as_declared_by(node, make_dict(inputs));
    case Kind::IsInstance:
      inspect(inputs);
      return is_declared_instance(inputs[0], node.type);
    default:
      fail("this kind of node has no single value");
  }
}

Value Interpreter::evaluate_operator(const ir::Node& node, Args inputs) {
  // An archive subscripts a container of modules just as it does a list.
  if (inputs.size() == 2 && inputs[0].is_object() && node.name == "aten::__getitem__")
    return call_method("__getitem__", inputs, node);
  if (sorts_objects(node, inputs)) return sort_objects(node, inputs);
  if (!autocast_) return call_operator(node, {inputs, node.keywords});
  if (node.name == "aten::is_autocast_cpu_enabled") return true;
  Values cast(inputs.begin(), inputs.end());
  cast_operands(node, cast, *autocast_);
  return call_operator(node, {cast, node.keywords});
}

Value Interpreter::read_attribute(const ir::Node& node, const Value& object) {
  try {
    return object.is_tuple() ? object[node.name] : get_attr(object, node.name);
  } catch (const Error&) {
    const nn::Module* module = nn::as_module(object);
    if (module == nullptr || !nn::has_property(*module, node.name)) throw;
  }
  return call_method(nn::getter_of(node.name), Values{object}, node);
}

/// Their order is their own `__lt__`, which no operator can call. A sort by insertion is safe whatever that answers.
Value Interpreter::sort_objects(const ir::Node& node, Args inputs) {
  const bool reverse = inputs.size() > 1 && inputs[1].to_bool();
  const ir::Node comparison = {.kind = Kind::CallMethod};
  const auto precedes = [&](const Value& a, const Value& b) {
    return call_method("__lt__", Values{reverse ? b : a, reverse ? a : b}, comparison).to_bool();
  };
  std::vector<Value> items = inputs[0].items();
  for (auto next = items.begin(); next != items.end(); ++next) {
    checkpoint(next - items.begin());
    std::rotate(std::upper_bound(items.begin(), next, *next, precedes), next, next + 1);
  }
  if (node.name == "aten::sorted") return List(std::move(items));
  ops::call<Value>("aten::clear", inputs[0]);
  return ops::call<Value>("aten::extend", inputs[0], List(std::move(items)));
}

/// Null if the method is not for this interpreter to run.
const ir::Function* Interpreter::own_method(const Value& object, std::string_view name) const {
  const nn::Module* module = nn::as_module(object);
  if (module != nullptr && context().tracer != nullptr) return nullptr;
  if (module != nullptr && nn::is_forward(name) && (module->has_hooks() || module->is_opaque())) return nullptr;
  if (module != nullptr && ir::Instance::find(object) == nullptr) {
    return module->has_method(name) ? &scripting::method_of(*module, name) : nullptr;
  }
  const ir::Instance& instance = ir::Instance::of(object);
  if (instance.executor && instance.executor.get() != home_) return nullptr;
  const ir::Function* method = instance.find_method(name);
  if (method == nullptr) fail("{} has no method '{}'", instance.type_name(), name);
  return method;
}

Value Interpreter::call_method(std::string_view name, Args inputs, const ir::Node& node) {
  if (is_packed(inputs[0])) return ops::call<Value>("rush::packed_method", inputs[0], name);
  if (const std::string_view attribute = nn::attribute_of_getter(name); !attribute.empty()) {
    const nn::Module* module = nn::as_module(inputs[0]);
    if (module != nullptr && !module->has_method(name)) return get_attr(inputs[0], std::string(attribute));
  }
  if (const ir::Function* method = own_method(inputs[0], name)) return invoke(*method, inputs, 1, node);
  check<UnsupportedError>(!autocast_, "autocast can't reach into a module that has hooks or runs its own code");
  const size_t positional = inputs.size() - node.keywords.size();
  Arguments arguments(std::vector(inputs.begin() + 1, inputs.begin() + positional));
  for (size_t i = 0; i < node.keywords.size(); ++i) arguments.add(kw(node.keywords[i], inputs[positional + i]));
  return call_foreign(*nn::as_module(inputs[0]), name, arguments);
}

Value Interpreter::call_foreign(nn::Module& module, std::string_view method, const Arguments& arguments) {
  return module.call(arguments, method);
}

/// Calls `function` with the node's inputs, of which the first `receivers` aren't in its signature.
Value Interpreter::invoke(const ir::Function& function, Args inputs, size_t receivers, const ir::Node& node) {
  const Signature& signature = function.signature();
  if (node.keywords.empty() && inputs.size() == receivers + signature.parameters.size()) {
    Registers registers(function.graph().register_count);
    assign(function.graph().body.parameters, inputs, registers);
    return run_function(function, registers);
  }
  Placed placed;
  std::string why;
  if (!place_arguments(signature, {inputs.subspan(receivers), node.keywords}, placed, &why)) {
    fail("{}: {}", function.qualified_name(), why);
  }
  Values arguments(inputs.begin(), inputs.begin() + receivers);
  for (size_t i = 0; i < placed.size(); ++i) {
    const std::optional<Value>& fallback = signature.parameters[i].default_value;
    arguments.push_back(fallback && placed[i] == &*fallback ? constant(*fallback) : *placed[i]);
  }
  return call(function, std::move(arguments));
}

void Interpreter::run_branch(const ir::Node& node, const ir::Block& branch, Registers& registers) {
  run_block(branch, registers);
  for (size_t i = 0; i < node.outputs.size(); ++i) registers[node.outputs[i]] = registers[branch.results[i]];
}

void Interpreter::run_loop(const ir::Node& node, Registers& registers) {
  const ir::Block& body = node.blocks[0];
  Values carried = read(node.inputs, registers);
  inspect(std::span(carried).first(1));
  const int64_t most_trips = carried[0].to_int();
  // A trip takes its number and gives whether to go on, both ahead of the carried values.
  carried.erase(carried.begin());
  for (int64_t trip = 0; trip < most_trips && carried[0].to_bool(); ++trip) {
    trace_.back().node = &node;
    begin_trip(trip, most_trips);
    checkpoint();
    carried[0] = trip;
    for (size_t i = 0; i < carried.size(); ++i) registers[body.parameters[i]] = std::move(carried[i]);
    run_block(body, registers);
    for (size_t i = 0; i < carried.size(); ++i) carried[i] = registers[body.results[i]];
  }
  assign(node.outputs, std::span(carried).subspan(1), registers);
}

void Interpreter::run_with(const ir::Node& node, Registers& registers) {
  const Value& manager = registers[node.inputs[0]];
  const auto leave = [&, outside = autocast_] {
    autocast_ = outside;
    call_method("__exit__", Values{manager, Value(), Value(), Value()}, node);
  };
  if (is_autocast(manager) && get_attr(manager, "device").string() == "cpu") {
    autocast_.reset();
    if (get_attr(manager, "_enabled").to_bool()) autocast_ = dtype_from_code(get_attr(manager, "fast_dtype").to_int());
    runner_ = nullptr;  // A plan that began inside the block wouldn't know of the casts.
  }
  try {
    run_branch(node, node.blocks[0], registers);
  } catch (const Error&) {
    leave();
    throw;
  }
  leave();
}

Value Interpreter::call_operator(const ir::Node& node, CallArguments arguments) {
  try {
    return operators_.call(node.name, arguments);
  } catch (Error& error) {
    if (operators_.has(node.name)) ops::blame(error, node.name);
    throw;
  }
}

Value Interpreter::get_attr(const Value& object, const std::string& name) { return object.object()->attr(name); }

void Interpreter::set_attr(const Value& object, const std::string& name, Value value) {
  ir::Instance& instance = ir::Instance::of(object);
  const size_t slot = instance.slot_of(name);
  instance.mark_state(slot);
  instance.set(slot, std::move(value));
}

}  // namespace rush::interpret
