#include "frontend/trace/path_recorder.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "base/check.h"
#include "base/fork.h"
#include "core/format.h"
#include "core/nested.h"
#include "core/value_types.h"
#include "frontend/trace/portable_calls.h"
#include "frontend/trace/structure.h"
#include "ops/dispatch/dispatch.h"
#include "program/ir/submodules.h"
#include "program/module/tree.h"
#include "program/source/layer_code.h"

namespace rush::tracing {
namespace {

using NodeKind = ir::Node::Kind;

class Symbol final : public Object {
 public:
  Symbol(Id id, Value value) : id(id), value(std::move(value)) {}

  static const Symbol* in(const Value& given) {
    return given.is_object() ? dynamic_cast<const Symbol*>(given.object().get()) : nullptr;
  }

  const std::string& class_name() const override {
    return made_once([] { return std::string("Symbol"); });
  }
  std::vector<std::string> attribute_names() const override { return {}; }
  Value attr(std::string_view name) const override { fail("a symbol has no attribute '{}'", name); }

  Id id;
  Value value;
};

bool holds(const Value& value, FunctionRef<bool(const Value&)> test) {
  bool found = false;
  map_leaves(value, [&](const Value& leaf, const std::string&) { return found = found || test(leaf); });
  return found;
}

bool is_symbol(const Value& value) { return Symbol::in(value) != nullptr; }
bool is_tensor(const Value& value) { return value.is_tensor(); }

/// The arguments, with the number that each symbol stands for in its place.
Arguments with_numbers(CallArguments arguments) {
  const Value given = map_leaves(list_of(arguments.values), [](const Value& leaf, const std::string&) {
    return is_symbol(leaf) ? Symbol::in(leaf)->value : leaf;
  });
  return arguments_from(given.items(), arguments.keywords);
}

Value run_on_numbers(std::string_view name, CallArguments arguments) {
  return ops::call_builtin(name, with_numbers(arguments));
}

/// Whether the call gives back an argument whatever it is passed, because it writes to it.
bool returns_its_target(std::string_view name, CallArguments arguments) {
  const bool is_special = name.starts_with("aten::__") && !name.starts_with("aten::__i");
  return (name.ends_with('_') && !is_special) || std::ranges::count(arguments.keywords, "out") > 0;
}

/// The tensors whose sizes or strides a call may change in place, even if it hasn't this time.
List reshaped_by(std::string_view name, CallArguments arguments, const Value& result) {
  constexpr std::string_view kReshaping[] = {"as_strided_", "resize_",   "resize_as_", "set_",       "squeeze_",
                                             "swapaxes_",   "swapdims_", "t_",         "transpose_", "unsqueeze_"};
  std::vector<Value> targets;
  if (std::ranges::count(kReshaping, without_namespace(name)) > 0) targets.push_back(arguments.values[0]);
  for (const Value& named : arguments.values.subspan(arguments.positional_count())) {
    const auto is_it = [&](const Value& leaf) { return leaf.identity() == named.identity(); };
    if (named.is_tensor() && holds(result, is_it)) targets.push_back(named);
  }
  return List(std::move(targets));
}

ir::Node call_node(NodeKind kind, std::string_view name, CallArguments arguments) {
  return {.kind = kind, .name = std::string(name), .keywords = {arguments.keywords.begin(), arguments.keywords.end()}};
}

}  // namespace

PathRecorder::PathRecorder(Mirror& mirror, const Dict& arguments, const Modes* modes)
    : outer_observer_(context().observer), mirror_(mirror), modes_(modes) {
  context().tracer = nullptr;
  Event inputs{.kind = Event::Kind::Guard, .expected = outline_of(arguments)};
  inputs.text = "the arguments are " + show_outline(arguments);
  for (const auto& [name, value] : arguments.entries()) {
    map_leaves(
        value,
        [&](const Value& leaf, const std::string& where) {
          if (!leaf.is_tensor()) return leaf;
          bind(leaf.tensor(),
               inputs.outputs.emplace_back(add({TracedValue::Kind::Computed, {Type::Kind::Tensor}, where})));
          outside_.insert(leaf.tensor().storage().get());
          return leaf;
        },
        name.string());
  }
  path_.events.push_back(std::move(inputs));
  context().tracer = this;
  context().observer = this;
}

PathRecorder& PathRecorder::current() {
  auto* recorder = dynamic_cast<PathRecorder*>(context().tracer);
  check(recorder != nullptr, "nothing is being traced");
  return *recorder;
}

Path PathRecorder::finish(const Value& result) {
  context().tracer = nullptr;
  context().observer = outer_observer_;
  path_.result = id_of(result, /*is_result=*/true);
  Flags all = path_.flags;
  all.merge(mirror_.flags());
  path_.modes = modes_ != nullptr ? *modes_ : Modes::of(all);
  // PyTorch drops writes to the constants of a file.
  for (const TracedValue& value : path_.values) {
    const Value& constant = value.node.constant;
    if (constant.is_tensor() && written_weights_.contains(constant.tensor().storage().get()))
      mirror_.adopt(constant.tensor());
  }
  return std::move(path_);
}

Id PathRecorder::add(TracedValue operand) {
  path_.values.push_back(std::move(operand));
  return path_.values.size() - 1;
}

void PathRecorder::bind(const Tensor& tensor, Id id) {
  mark(tensor);
  known_.insert_or_assign(tensor.identity(), Known{id, tensor});
  storages_.insert(tensor.storage().get());
}

Id PathRecorder::id_of_tensor(const Tensor& tensor) {
  if (const auto found = known_.find(tensor.identity()); found != known_.end()) return found->second.id;
  const Type type{Type::Kind::Tensor};
  const std::vector<std::string>& paths = mirror_.paths_of(tensor.identity());
  Id id = 0;
  if (!paths.empty() || tensor.storage()->is_weight() || tensor.requires_grad()) {
    id = add({paths.empty() ? TracedValue::Kind::Constant : TracedValue::Kind::Attribute,
              type,
              paths.empty() ? "a weight" : paths[0],
              {.constant = tensor}});
    outside_.insert(tensor.storage().get());
  } else {
    check<UnsupportedError>(!storages_.contains(tensor.storage().get()),
                            "a {} tensor shares memory with one that the trace knows, but no operator made it",
                            tensor.type());
    // The function may go on to write to it, and must then start from the same values on each call.
    const Tensor first = tensor.dense_copy(tensor.dtype());
    first.storage()->hold_as(Storage::Role::Buffer);
    id = compute({.kind = NodeKind::Operator, .name = "aten::clone"},
                 {add({TracedValue::Kind::Constant, type, {}, {.constant = first}})}, type);
  }
  bind(tensor, id);
  return id;
}

Id PathRecorder::id_of(const Value& value, bool is_result) {
  if (value.is_tensor()) return id_of_tensor(value.tensor());
  if (const Symbol* symbol = Symbol::in(value)) return symbol->id;
  if (value.is_object()) fail<UnsupportedError>("a trace can't hold {}", describe(value));
  const Type type = type_of(
      value, [](const Value& object) { return is_symbol(object) ? type_of(Symbol::in(object)->value) : Type(); });
  const bool varies = holds(value, [](const Value& leaf) { return leaf.identity() != nullptr; });
  if (value.identity() == nullptr || (!varies && !is_result)) {
    return add({TracedValue::Kind::Constant,
                type,
                {},
                {.constant = map_leaves(value, [](const Value& leaf, const std::string&) { return leaf; })}});
  }
  std::vector<Id> parts;
  for (const auto& [key, item] : value.is_dict() ? value.dict().entries() : std::vector<Dict::Entry>())
    parts.insert(parts.end(), {id_of(key), id_of(item, is_result)});
  for (const Value& item : value.is_dict() ? std::vector<Value>() : value.items())
    parts.push_back(id_of(item, is_result));
  const NodeKind kind = value.is_dict()   ? NodeKind::MakeDict
                        : value.is_list() ? NodeKind::MakeList
                                          : NodeKind::MakeTuple;
  return add({TracedValue::Kind::Expression, type, {}, {.kind = kind}, std::move(parts)});
}

std::vector<Id> PathRecorder::ids_of(std::span<const Value> values) {
  std::vector<Id> ids(values.size());
  std::ranges::transform(values, ids.begin(), [&](const Value& value) { return id_of(value); });
  return ids;
}

std::vector<Id> PathRecorder::tensor_ids(const Value& value) {
  std::vector<Id> ids;
  map_leaves(value, [&](const Value& leaf, const std::string&) {
    if (leaf.is_tensor()) ids.push_back(id_of(leaf));
    return leaf;
  });
  return ids;
}

Id PathRecorder::expression(std::string_view name, CallArguments arguments, Type type) {
  constexpr size_t kLongestLabel = 200;
  std::vector<Id> inputs = ids_of(arguments.values);
  const std::string shown = join(inputs, [&](Id id) {
    const TracedValue& operand = path_.values[id];
    return operand.kind == TracedValue::Kind::Constant && !operand.node.constant.is_tensor()
               ? repr(operand.node.constant)
               : operand.label;
  });
  const std::string label =
      fmt::format("{}({})", without_namespace(name), shown.size() < kLongestLabel ? shown : "...");
  return add({TracedValue::Kind::Expression, std::move(type), label, call_node(NodeKind::Operator, name, arguments),
              std::move(inputs)});
}

Id PathRecorder::compute(ir::Node node, std::vector<Id> inputs, Type type) {
  const Id id = add(
      {TracedValue::Kind::Computed, std::move(type), fmt::format("the result of {}", without_namespace(node.name))});
  path_.events.push_back({Event::Kind::Compute, std::move(inputs), {id}, {}, std::move(node)});
  return id;
}

Id PathRecorder::compute_operator(std::string_view name, CallArguments arguments, const Value& result) {
  const PortableCall call = make_portable(name, arguments, with_numbers(arguments), result);
  std::vector<Id> inputs = ids_of(call.arguments.values());
  for (const auto& [list, type] : call.wider_lists) {
    inputs[list] = id_of(call.arguments.values()[list], /*is_result=*/true);  // It is then built, and no constant.
    path_.values[inputs[list]].type = type;
  }
  return compute(call_node(NodeKind::Operator, name, call.arguments), std::move(inputs), type_of(result));
}

void PathRecorder::guard(std::vector<Id> subject, const Value& expected, const std::string& what) {
  Event event{Event::Kind::Guard, std::move(subject), {}, what, {}, outline_of(expected)};
  if (!modules_.empty()) event.module = modules_.back();
  map_leaves(expected, [&](const Value& leaf, const std::string& where) {
    if (leaf.is_tensor())
      bind(leaf.tensor(),
           event.outputs.emplace_back(
               add({TracedValue::Kind::Computed, {Type::Kind::Tensor}, path_.values[event.inputs[0]].label + where})));
    return leaf;
  });
  path_.events.push_back(std::move(event));
}

void PathRecorder::take_result(Id id, const Value& result) {
  if (result.is_tensor() && path_.values[id].type.kind == Type::Kind::Tensor) return bind(result.tensor(), id);
  guard({id}, result, path_.values[id].label + " is " + show_outline(result));
}

/// Before an operator changes a tensor's shape in place, what has been asked of the old shape gets its place in the
/// path.
void PathRecorder::settle_expressions_on(Id tensor) {
  for (Id id = tensor; id < path_.values.size(); ++id) {
    TracedValue& operand = path_.values[id];
    if (operand.kind != TracedValue::Kind::Expression || operand.node.kind != NodeKind::Operator ||
        std::ranges::count(operand.inputs, tensor) == 0)
      continue;
    operand.kind = TracedValue::Kind::Computed;
    path_.events.push_back({Event::Kind::Compute, operand.inputs, {id}, {}, operand.node});
  }
}

Value PathRecorder::call_operator(std::string_view name, CallArguments arguments, Run run) {
  const Unheard unheard;
  const List given = list_of(arguments.values);
  const bool has_symbols = holds(given, is_symbol);
  tensor_ids(given);  // A constant is copied before the operator can write to it.
  Value result = has_symbols ? run_on_numbers(name, arguments) : run();

  if (holds(result, is_tensor) || (result.is_none() && holds(given, is_tensor)) ||
      (result.is_list() && result.items().empty() && name != "aten::size")) {
    const std::vector<Id> reshaped = tensor_ids(reshaped_by(name, arguments, result));
    for (const Id target : reshaped) settle_expressions_on(target);
    const Id id = compute_operator(name, arguments, result);
    // What returned its argument this time, as `contiguous` may, can make a copy the next.
    if (!returns_its_target(name, arguments)) result = with_own_names(result);
    // A member is read afresh wherever it is needed, so a module's next call needn't be passed it.
    const bool is_member = result.is_tensor() && reshaped.empty() && !mirror_.paths_of(result.identity()).empty();
    if (!result.is_none() && !is_member) take_result(id, result);
  } else if (name == "aten::tolist") {
    read(arguments.values[0].tensor(), Fact::Elements, 0);
  } else if (has_symbols || holds(given, is_tensor)) {
    take_result(expression(name, arguments, type_of(result)), result);
  } else if (name == "aten::set_grad_enabled" || name == "aten::manual_seed") {
    compute_operator(name, arguments, result);
  }
  return result;
}

void PathRecorder::read(const Tensor& tensor, Fact fact, int64_t dim) {
  const Unheard unheard;
  if (!known_.contains(tensor.identity()) && mirror_.paths_of(tensor.identity()).empty()) return;
  const Id id = id_of(tensor);
  const auto ask = [&](const std::string& name, const Arguments& arguments) {
    if (fact != Fact::Elements && !guarded_.emplace(id, name + std::to_string(dim)).second) return;
    const Value answer = ops::call_builtin(name, arguments);
    const Id question = expression(name, arguments, type_of(answer));
    if (fact != Fact::Elements) return take_result(question, answer);
    guard({question}, true, fmt::format("{} is {}", path_.values[id].label, repr(tensor)));
  };
  const Arguments alone = Arguments::of(tensor);
  if (fact == Fact::DType || fact == Fact::Type) ask("prim::dtype", alone);
  if (fact == Fact::Sizes || fact == Fact::Type) ask("aten::size", alone);
  if (fact == Fact::Strides || fact == Fact::Type) ask("aten::stride", alone);
  if (fact == Fact::Rank) ask("aten::dim", alone);
  if (fact == Fact::Size) ask("aten::size", Arguments::of(tensor, dim));
  if (fact == Fact::Count) ask("aten::numel", alone);
  if (fact == Fact::Contiguity) ask("aten::is_contiguous", alone);
  if (fact != Fact::Elements) return;
  const Tensor copy = tensor.dense_copy(tensor.dtype());
  copy.storage()->hold_as(Storage::Role::Buffer);
  ask("aten::equal", Arguments::of(tensor, copy));
}

bool PathRecorder::read_mode(const nn::Module& module, bool own) {
  const Unheard unheard;
  if (mirror_.is_outsider(module)) return own;
  const std::string& path = mirror_.adopt(module.self());
  if (const auto found = assigned_.find(path); found != assigned_.end()) return found->second;
  const bool mode = modes_ != nullptr ? modes_->at(path) : mirror_.mode_at(path).value_or(own);
  rely_on_mode(path, mode);
  return mode;
}

bool PathRecorder::takes_mode(const nn::Module& module, bool mode) {
  const Unheard unheard;
  const std::vector<std::string>& paths = mirror_.paths_of(nn::as_value(module.self()).identity());
  if (paths.empty() || mirror_.is_outsider(module)) return false;
  assigned_[paths[0]] = mode;
  return modes_ != nullptr || mirror_.traces_through(module);
}

void PathRecorder::rely_on_mode(const std::string& path, bool mode) {
  path_.flags[path] = mode;
  path_.events.push_back({.kind = Event::Kind::Mode, .text = path, .expected = mode});
  modal_depths_.insert(modules_.size());
}

/// Code that runs in only one mode may have made a guard, which other modules' code therefore can't rely on.
void PathRecorder::forget_guards_if_modal() {
  if (modal_depths_.contains(modules_.size()))
    std::erase_if(guarded_, [](const auto& guarded) { return !guarded.second.empty(); });
}

void PathRecorder::before_write(Storage& storage) {
  check<UnsupportedError>(context().tracer != this || !storages_.contains(&storage),
                          "a trace can't follow a write through a pointer. Use an in-place operator");
  path_.writes_outside = path_.writes_outside || outside_.contains(&storage) || storage.is_weight();
  if (storage.is_weight()) written_weights_.insert(&storage);
  if (outer_observer_ != nullptr) outer_observer_->before_write(storage);
}

Value PathRecorder::symbol(std::string_view name, CallArguments arguments) {
  const Unheard unheard;
  Value value = run_on_numbers(name, arguments);
  const Id id = expression(name, arguments, type_of(value));
  return std::shared_ptr<Object>(std::make_shared<Symbol>(id, std::move(value)));
}

Value PathRecorder::value_of(const Value& given, bool guards, std::string_view why) {
  const Symbol* symbol = Symbol::in(given);
  if (symbol == nullptr) return given;
  if (guards && guarded_.emplace(symbol->id, "").second) {
    guard(
        {symbol->id}, symbol->value,
        fmt::format("{} is {}{}{}", path_.values[symbol->id].label, repr(symbol->value), why.empty() ? "" : ", ", why));
  }
  return symbol->value;
}

void PathRecorder::enter(const nn::Ref<>& module, const Value& arguments) {
  const Unheard unheard;
  forget_guards_if_modal();
  modules_.push_back(mirror_.adopt(module));
  std::vector<Id> inputs = tensor_ids(arguments);
  path_.events.push_back({Event::Kind::Enter, std::move(inputs), {}, modules_.back(), {}, show_outline(arguments)});
}

void PathRecorder::leave(const Value& result) {
  const Unheard unheard;
  check(!modules_.empty(), "no module has been entered");
  std::vector<Id> inputs = tensor_ids(result);
  path_.events.push_back({.kind = Event::Kind::Leave, .inputs = std::move(inputs), .expected = show_outline(result)});
  forget_guards_if_modal();
  modal_depths_.erase(modules_.size());
  modules_.pop_back();
}

/// A tensor that a module only passes on gets a second name, so that the module that replaces this one is used.
Value PathRecorder::with_own_name(const Value& result, Id first_own) const {
  const auto known = known_.find(result.identity());
  return known != known_.end() && known->second.id < first_own ? Value(ops::call("aten::alias", result)) : result;
}

Value PathRecorder::with_own_names(const Value& result) const {
  // Two results that are one tensor this time may differ the next.
  std::unordered_set<const void*> seen;
  return map_leaves(result, [&](const Value& leaf, const std::string&) {
    const bool is_repeated = leaf.is_tensor() && !seen.insert(leaf.identity()).second;
    return is_repeated ? Value(ops::call("aten::alias", leaf)) : with_own_name(leaf, path_.values.size());
  });
}

Value PathRecorder::call_module(const std::shared_ptr<Object>& module, CallArguments arguments, Run run) {
  enter(nn::as_module(module)->self(), list_of(arguments.values));
  const Id first_own = path_.values.size();
  Value result;
  try {
    result = run();
  } catch (...) {
    leave({});  // The caller may go on.
    throw;
  }
  result = with_own_name(result, first_own);
  leave(result);
  return result;
}

Value PathRecorder::call_method(const std::shared_ptr<Object>& object, std::string_view method, CallArguments arguments,
                                Run run) {
  nn::Module& module = *nn::as_module(object);
  if (mirror_.traces_through(module)) return call_module(object, arguments, run);
  const Unheard unheard;
  const auto* instance = dynamic_cast<const ir::Instance*>(&module);
  check<UnsupportedError>(instance == nullptr || method != "__call__" ||
                              (instance->cls()->hooks.empty() && instance->cls()->pre_hooks.empty()),
                          "a trace can't hold the hooks that {} was saved with", module.type_name());
  if (method == "__call__") method = "forward";
  std::vector<Id> inputs = ids_of(arguments.values);
  const std::string& callee = mirror_.adopt(module.self());
  inputs.insert(inputs.begin(), add({TracedValue::Kind::Attribute, {}, callee, {.constant = object}}));
  // The callee reads its own flags, and the trace doesn't repeat assignments to them.
  for (const auto& [path, mode] : assigned_) {
    if (ir::lies_within(path, callee)) rely_on_mode(path, mode);
  }
  path_.writes_outside = path_.writes_outside || instance != nullptr;  // It may assign its attributes.
  const bool has_symbols = holds(list_of(arguments.values), is_symbol);
  Value result = with_own_names(has_symbols ? module.call(with_numbers(arguments), method) : run());
  const ir::Function& function =
      instance != nullptr ? *instance->find_method(method) : scripting::method_of(module, method);
  take_result(
      compute(call_node(NodeKind::CallMethod, method, arguments), std::move(inputs), function.signature().result),
      result);
  return result;
}

}  // namespace rush::tracing
