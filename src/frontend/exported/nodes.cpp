#include "frontend/exported/nodes.h"

#include <algorithm>
#include <span>
#include <unordered_map>

#include "base/check.h"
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

/// Each graph has names of its own, and sees none from outside it.
class GraphLowering {
 public:
  GraphLowering(scripting::Builder& builder, std::string_view file) : builder_(builder), file_(file) {}

  Registers run(const Value& graph, const Registers& inputs) {
    define_all(graph["inputs"].items(), inputs);
    for (const Value& node : graph["nodes"].items()) {
      mark_origin(node);
      const std::string& target = node["target"].string();
      target.starts_with(kHigherOrder) ? higher_order(target, node) : call(target, node);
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

  void define_results(const Value& node, Register result) {
    const std::vector<Value>& outputs = node["outputs"].items();
    if (outputs.size() == 1) define(outputs[0], result);
    if (outputs.size() > 1) define_all(outputs, builder_.unpack(result, outputs.size()));
  }

  void call(const std::string& target, const Value& node) {
    constexpr int64_t kPositional = 1;
    Registers inputs;
    std::vector<std::string> keywords;
    for (const Value& input : node["inputs"].items()) {
      inputs.push_back(value_of(input["arg"]));
      const Value* kind = optional_field(input, "kind");
      if (!keywords.empty() || kind == nullptr || kind->to_int() != kPositional)
        keywords.push_back(input["name"].string());
    }
    std::optional<Register> result =
        target.starts_with(kOperators) ? std::nullopt : apply_to_numbers(builder_, target, inputs);
    // TorchScript's pow and round give floats where Python's give ints.
    if (result && untag(node["outputs"][0]).tag == "as_sym_int") result = builder_.op("aten::Int", {*result});
    define_results(node, result ? *result : builder_.op(operator_name(target), inputs, std::move(keywords)));
  }

  void higher_order(const std::string& target, const Value& node) {
    std::vector<Value> inputs;
    for (const Value& input : node["inputs"].items()) inputs.push_back(input["arg"]);
    const auto is = [&](std::string_view name, size_t least_inputs) {
      if (std::string_view(target).substr(kHigherOrder.size()) != name) return false;
      check<FileError>(inputs.size() >= least_inputs, "{} has only {} arguments", name, inputs.size());
      return true;
    };
    const std::vector<Value>& outputs = node["outputs"].items();
    if (is("cond", 4)) return define_all(outputs, cond(inputs));
    if (is("while_loop", 4)) return define_all(outputs, while_loop(inputs));
    if (is("wrap_with_set_grad_enabled", 2)) return define_all(outputs, with_grad_mode(inputs));
    if (is("wrap_with_autocast", 5)) return define_all(outputs, with_autocast(inputs));
    // Left as a call, it is reported with any other operators that are missing.
    define_results(node, builder_.op(operator_name(target), {}));
  }

  Registers inline_graph(const Value& argument, const Registers& inputs) {
    return lower_graph(builder_, argument["as_graph"]["graph"], inputs, file_);
  }

  Register truth_of(const Value& argument, Register value) {
    return untag(argument).tag == "as_tensor" ? builder_.op("aten::Bool", {value}) : value;
  }

  Registers branch(Register condition, FunctionRef<Registers()> yes, FunctionRef<Registers()> no) {
    ir::Node node = {.kind = Kind::If, .inputs = {condition}};
    node.blocks.push_back(builder_.block(yes));
    node.blocks.push_back(builder_.block(no));
    const size_t count = node.blocks[0].results.size();
    check<FileError>(node.blocks[1].results.size() == count, "the arms of a branch give {} and {} values", count,
                     node.blocks[1].results.size());
    return builder_.add(std::move(node), count);
  }

  /// cond(predicate, if_true, if_false, operands)
  Registers cond(std::span<const Value> inputs) {
    const Registers operands = items_of(inputs[3]);
    return branch(
        truth_of(inputs[0], value_of(inputs[0])), [&] { return inline_graph(inputs[1], operands); },
        [&] { return inline_graph(inputs[2], operands); });
  }

  /// while_loop(test, body, carried, fixed). Each trip starts with the test, so that it is lowered only once.
  Registers while_loop(std::span<const Value> inputs) {
    const Registers initial = items_of(inputs[2]);
    const Registers fixed = items_of(inputs[3]);
    ir::Node loop = {.kind = Kind::Loop, .inputs = {builder_.constant(INT64_MAX), builder_.constant(true)}};
    loop.inputs.insert(loop.inputs.end(), initial.begin(), initial.end());
    loop.blocks.push_back(builder_.block([&] {
      builder_.parameter();  // The trip's number.
      Registers carried(initial.size());
      for (Register& value : carried) value = builder_.parameter();
      Registers all = carried;
      all.insert(all.end(), fixed.begin(), fixed.end());

      const Value& tested = inputs[0]["as_graph"]["graph"]["outputs"][0];
      const Register goes_on = truth_of(tested, inline_graph(inputs[0], all)[0]);
      Registers results = branch(goes_on, [&] { return inline_graph(inputs[1], all); }, [&] { return carried; });
      results.insert(results.begin(), goes_on);
      return results;
    }));
    return builder_.add(std::move(loop), initial.size());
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
  std::vector<ModuleCall> calls_;  // Of the node before.
  std::unordered_map<std::string, Register> values_;
};

}  // namespace

Registers lower_graph(scripting::Builder& builder, const Value& graph, const Registers& inputs, std::string_view file) {
  return GraphLowering(builder, file).run(graph, inputs);
}

}  // namespace rush::archive::exported
