#include "frontend/exported/nodes.h"

#include <algorithm>
#include <span>
#include <unordered_map>

#include "base/check.h"
#include "base/watchdog.h"
#include "frontend/exported/control_flow.h"
#include "frontend/exported/origin.h"
#include "frontend/exported/schema.h"
#include "frontend/exported/size_arithmetic.h"

namespace rush::archive::exported {
namespace {

using ir::Register;
using scripting::Registers;
using Kind = ir::Node::Kind;

constexpr std::string_view kOperators = "torch.ops.";
constexpr std::string_view kHigherOrder = "torch.ops.higher_order.";

/// "aten::add" for "torch.ops.aten.add.Tensor". The overload is found again from the values.
std::string operator_name(std::string_view target) {
  // Our own primitives trust their callers.
  check<FileError>(!target.starts_with("rush::") && !target.starts_with("torch.ops.rush."), "no file may name {}",
                   target);
  if (!target.starts_with(kOperators)) return std::string(target);
  target.remove_prefix(kOperators.size());
  const std::string_view space = target.substr(0, target.find('.'));
  const std::string_view rest = target.substr(std::min(target.size(), space.size() + 1));
  return fmt::format("{}::{}", space, rest.substr(0, rest.find('.')));
}

/// Whether PyTorch lets a number stand for the first tensor of this operator, as in `torch.div(x.size(0), 2)`.
bool takes_number_as_tensor(std::string_view name) {
  constexpr std::string_view kNames[] = {"aten::add",    "aten::sub",      "aten::subtract",    "aten::mul",
                                         "aten::div",    "aten::multiply", "aten::true_divide", "aten::floor_divide",
                                         "aten::divide", "aten::to",       "aten::_to_copy",    "aten::_conj"};
  return std::ranges::count(kNames, name) > 0;
}

bool is_tensor_argument(const Value& argument) { return untag(argument).tag == "as_tensor"; }

Registers joined(Registers first, const Registers& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Each graph has names of its own, and sees none from outside it.
class GraphLowering {
 public:
  GraphLowering(scripting::Builder& builder, std::string_view file, Subclasses& subclasses)
      : builder_(builder), file_(file), subclasses_(subclasses) {}

  Registers run(const Value& graph, const Registers& inputs) {
    define_all(graph["inputs"].items(), inputs);
    for (const Value& node : graph["nodes"].items()) {
      mark_origin(node);
      apply(node["target"].string(), node["inputs"].items(), node["outputs"].items());
    }
    return values_of(graph["outputs"].items());
  }

 private:
  void mark_origin(const Value& node) {
    const SourceLine source = source_line(node);
    if (source.file == file_) builder_.line = source.line;
    const std::vector<ModuleCall> calls = module_stack(node);
    // The stack of a node that export added on its own doesn't start from the root.
    if (calls.empty() || !calls[0].path.empty()) return;
    builder_.module = calls.back().path;
    const auto fresh = std::ranges::mismatch(calls, calls_, {}, &ModuleCall::key, &ModuleCall::key).in1;
    if (fresh != calls.end()) builder_.enters = fresh->path;
    calls_ = calls;
  }

  Register value_of(const Value& argument) {
    if (const std::string* name = value_name(argument)) {
      const auto found = values_.find(*name);
      check<FileError>(found != values_.end(), "the program uses '{}' before it defines it", *name);
      return found->second;
    }
    if (std::optional<Value> literal = literal_value(argument)) return builder_.constant(std::move(*literal));
    return builder_.add({.kind = Kind::MakeList, .inputs = items_of(argument)});
  }

  Registers values_of(std::span<const Value> arguments) {
    Registers values;
    values.reserve(arguments.size());
    for (const Value& argument : arguments) values.push_back(value_of(argument));
    return values;
  }

  Registers items_of(const Value& argument) {
    const std::optional<std::vector<Value>> items = list_items(argument);
    check<UnsupportedError>(items.has_value(), "arguments of the kind '{}' are unsupported", untag(argument).tag);
    return values_of(*items);
  }

  void define(const Value& argument, Register value) {
    if (const std::string* name = value_name(argument)) {
      values_[*name] = value;
    } else if (const std::optional<std::vector<Value>> items = list_items(argument)) {
      define_all(*items, builder_.unpack(value, items->size()));
    }
  }

  void define_all(std::span<const Value> arguments, const Registers& values) {
    check<FileError>(arguments.size() == values.size(), "the program has {} names for {} values", arguments.size(),
                     values.size());
    for (size_t i = 0; i < values.size(); ++i) define(arguments[i], values[i]);
  }

  void define_results(std::span<const Value> outputs, Register result) {
    if (outputs.size() == 1) define(outputs[0], result);
    if (outputs.size() > 1) define_all(outputs, builder_.unpack(result, outputs.size()));
  }

  /// `inputs` are NamedArguments, and `outputs` are Arguments.
  void apply(const std::string& target, std::span<const Value> inputs, std::span<const Value> outputs) {
    check_stack();
    if (!target.starts_with(kHigherOrder)) return define_results(outputs, call(target, inputs, outputs));
    const std::string_view name = std::string_view(target).substr(kHigherOrder.size());
    if (name == "with_effects") return with_effects(inputs, outputs);
    if (const std::optional<Registers> results = higher_order(name, inputs)) return define_all(outputs, *results);
    // Left as a call, it is reported with any other operators that are missing.
    define_results(outputs, builder_.op(operator_name(target), {}));
  }

  Register call(const std::string& target, std::span<const Value> arguments, std::span<const Value> outputs) {
    check<UnsupportedError>(!target.starts_with("torch._functorch."),
                            "the program uses vmap or another function transform, which is unsupported. Call "
                            "run_decompositions() before saving it, which applies the transform");
    if (target == "torch.ops.export.access_subclass_inner_tensor.default") return inner_tensor(arguments);
    constexpr int64_t kPositional = 1;
    Registers inputs;
    std::vector<std::string> keywords;
    for (const Value& argument : arguments) {
      inputs.push_back(value_of(argument["arg"]));
      const Value* kind = optional_field(argument, "kind");
      if (!keywords.empty() || kind == nullptr || kind->to_int() != kPositional)
        keywords.push_back(argument["name"].string());
    }
    const std::string_view gives = outputs.size() == 1 ? std::string_view(untag(outputs[0]).tag) : "";
    if (const auto number =
            target.starts_with(kOperators) ? std::nullopt : apply_to_numbers(builder_, target, inputs)) {
      // TorchScript's pow and round give floats where Python's give ints.
      return gives == "as_sym_int" ? builder_.op("aten::Int", {*number}) : *number;
    }
    std::string name = operator_name(target);
    for (Register& input : inputs) {
      if (subclasses_.contains(input)) input = subclasses_.at(input).as_weight(builder_, input, name);
    }
    if (gives == "as_tensor" && takes_number_as_tensor(name) && !inputs.empty() &&
        !is_tensor_argument(arguments[0]["arg"])) {
      inputs[0] = builder_.op("aten::scalar_tensor", {inputs[0], operand_dtype(name, arguments, inputs)}, {"dtype"});
    }
    return builder_.op(std::move(name), std::move(inputs), std::move(keywords));
  }

  /// access_subclass_inner_tensor(subclass, name)
  Register inner_tensor(std::span<const Value> arguments) {
    check<FileError>(arguments.size() == 2, "access_subclass_inner_tensor has {} arguments", arguments.size());
    const Register holder = value_of(arguments[0]["arg"]);
    const std::string& name = arguments[1]["arg"]["as_string"].string();
    check<UnsupportedError>(subclasses_.contains(holder),
                            "the program reads '{}' of a tensor subclass that is no parameter or buffer. Call "
                            "run_decompositions() before saving it, which leaves only plain tensors",
                            name);
    const Register inner = builder_.attribute(holder, name);
    if (std::optional<Subclass> nested = subclasses_.at(holder).inner(name))
      subclasses_.emplace(inner, std::move(*nested));
    return inner;
  }

  /// The dtype in which an operator reads a number that stands for its first tensor.
  Register operand_dtype(std::string_view name, std::span<const Value> arguments, const Registers& inputs) {
    const bool is_unary = name == "aten::to" || name.starts_with("aten::_") || inputs.size() == 1;
    if (is_unary && untag(arguments[0]["arg"]).tag.ends_with("_float")) return builder_.constant(DType::Float64);
    return builder_.op("aten::result_type", {inputs[0], inputs[is_unary ? 0 : 1]});
  }

  /// with_effects(token, operator, arguments...). Tokens keep effects in order, as running the nodes in turn does too.
  void with_effects(std::span<const Value> inputs, std::span<const Value> outputs) {
    check<FileError>(inputs.size() >= 2 && !outputs.empty(), "with_effects lacks its token or its operator");
    define(outputs[0], value_of(inputs[0]["arg"]));
    apply(inputs[1]["arg"]["as_operator"].string(), inputs.subspan(2), outputs.subspan(1));
  }

  /// Nothing if the operator is unknown.
  std::optional<Registers> higher_order(std::string_view name, std::span<const Value> named_inputs) {
    std::vector<Value> inputs;
    for (const Value& input : named_inputs) {
      if (input["name"].string().empty()) inputs.push_back(input["arg"]);
    }
    const auto is = [&](std::string_view known, size_t least_inputs) {
      check<FileError>(name != known || inputs.size() >= least_inputs, "{} has only {} arguments", name, inputs.size());
      return name == known;
    };
    if (is("cond", 4)) return cond(inputs);
    if (is("while_loop", 4)) return while_loop(inputs);
    if (is("scan", 4)) return scan_rows(inputs[0], items_of(inputs[1]), inputs[2], inputs[3]);
    if (is("map_impl", 3)) return scan_rows(inputs[0], {}, inputs[1], inputs[2]);
    if (is("wrap_with_set_grad_enabled", 2)) return with_grad_mode(inputs);
    if (is("wrap_with_autocast", 5)) return with_autocast(inputs);
    // These only mark a region for a compiler.
    if (is("invoke_subgraph", 2)) return inline_graph(inputs[0], values_of(std::span(inputs).subspan(2)));
    if (is("hints_wrapper", 2) || is("strict_mode", 2)) return inline_graph(inputs[0], items_of(inputs[1]));
    return std::nullopt;
  }

  Registers inline_graph(const Value& argument, const Registers& inputs) {
    return GraphLowering(builder_, file_, subclasses_).run(argument["as_graph"]["graph"], inputs);
  }

  Register truth_of(const Value& argument, Register value) {
    return is_tensor_argument(argument) ? builder_.op("aten::Bool", {value}) : value;
  }

  /// cond(predicate, if_true, if_false, operands)
  Registers cond(std::span<const Value> inputs) {
    const Registers operands = items_of(inputs[3]);
    return branch(
        builder_, truth_of(inputs[0], value_of(inputs[0])), [&] { return inline_graph(inputs[1], operands); },
        [&] { return inline_graph(inputs[2], operands); });
  }

  /// while_loop(test, body, carried, fixed)
  Registers while_loop(std::span<const Value> inputs) {
    const Registers fixed = items_of(inputs[3]);
    const Value& tested = inputs[0]["as_graph"]["graph"]["outputs"][0];
    return loop_while(
        builder_, items_of(inputs[2]),
        [&](const Registers& carried) { return truth_of(tested, inline_graph(inputs[0], joined(carried, fixed))[0]); },
        [&](const Registers& carried) { return inline_graph(inputs[1], joined(carried, fixed)); });
  }

  /// scan(body, carried, sequences, fixed), or map_impl(body, sequences, fixed), which carries nothing.
  Registers scan_rows(const Value& body, const Registers& initial, const Value& sequences, const Value& fixed) {
    const size_t outputs = body["as_graph"]["graph"]["outputs"].items().size();
    return scan(builder_, initial, items_of(sequences), outputs - std::min(outputs, initial.size()),
                [&](const Registers& changing) { return inline_graph(body, joined(changing, items_of(fixed))); });
  }

  /// wrap_with_set_grad_enabled(enabled, body, operands...)
  Registers with_grad_mode(std::span<const Value> inputs) {
    const Register before = builder_.op("aten::is_grad_enabled", {});
    builder_.op("aten::set_grad_enabled", {value_of(inputs[0])});
    Registers results = inline_graph(inputs[1], values_of(inputs.subspan(2)));
    builder_.op("aten::set_grad_enabled", {before});
    return results;
  }

  /// wrap_with_autocast(device, dtype, enabled, cached, body, operands...)
  Registers with_autocast(std::span<const Value> inputs) {
    check<UnsupportedError>(!inputs[2]["as_bool"].to_bool(),
                            "the program turns autocast on, which is unsupported. Call run_decompositions() before "
                            "saving it, which writes the casts out");
    return inline_graph(inputs[4], values_of(inputs.subspan(5)));
  }

  scripting::Builder& builder_;
  std::string_view file_;
  Subclasses& subclasses_;
  std::vector<ModuleCall> calls_;  // Of the node before.
  std::unordered_map<std::string, Register> values_;
};

}  // namespace

Registers lower_graph(scripting::Builder& builder, const Value& graph, const Registers& inputs, std::string_view file,
                      Subclasses subclasses) {
  return GraphLowering(builder, file, subclasses).run(graph, inputs);
}

}  // namespace rush::archive::exported
