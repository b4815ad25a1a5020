#include "frontend/exported/input_checks.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/check.h"
#include "frontend/exported/schema.h"
#include "frontend/exported/size_arithmetic.h"
#include "program/source/parse_expression.h"

namespace rush::archive::exported {
namespace {

using ir::Register;
using scripting::Builder;
using scripting::Expr;
using scripting::Registers;

void require(Builder& builder, Register holds, std::string_view message, Registers values) {
  const auto raise = [&] {
    values.insert(values.begin(), builder.constant(message));
    builder.op("prim::RaiseException", {builder.op("aten::format", values), builder.constant("builtins.ValueError")});
    return Registers();
  };
  builder.add({.kind = ir::Node::Kind::If, .inputs = {holds}, .blocks = {{}, builder.block(raise)}}, 0);
}

Expr parse_formula(std::string_view text) {
  scripting::TokenStream tokens(text, "a size or a guard");
  Expr formula = scripting::parse_expression(tokens);
  if (!tokens.at(scripting::Token::Kind::Newline)) tokens.fail_expecting("the end of the formula");
  return formula;
}

/// "s0" for SymPy's `Symbol('s0', integer=True)`.
const std::string* symbol_name(const Expr& expr) {
  const bool is_symbol = expr.kind == Expr::Kind::Call && expr[0].is_name("Symbol") && expr.operands.size() > 1;
  return is_symbol ? &expr[1].value.string() : nullptr;
}

/// A size of an input that was left dynamic, with the formula that it must equal.
struct DynamicSize {
  std::string subject;
  Register actual;
  Expr formula;
};

class Checker {
 public:
  Checker(Builder& builder, const Value& program, std::span<const Leaf> leaves)
      : builder_(builder), program_(program), graph_(program["graph_module"]["graph"]), leaves_(leaves) {}

  void check_leaf(const Leaf& leaf, const Value& argument) {
    const std::string& tag = untag(argument).tag;
    if (const std::optional<Value> constant = literal_value(argument)) {
      const Register exported = builder_.constant(*constant);
      const bool is_nan = constant->is_float() && std::isnan(constant->to_float());
      const Register same =
          is_nan ? builder_.op("aten::isnan", {leaf.value})
                 : builder_.op(constant->is_none() ? "aten::__is__" : "aten::eq", {leaf.value, exported});
      require(builder_, same, "{} is {}, but the model was exported for {}",
              {builder_.constant(leaf.path), leaf.value, exported});
    } else if (tag == "as_tensor") {
      const std::vector<Value>& sizes = graph_["tensor_values"][*value_name(argument)]["sizes"].items();
      require_equal(builder_, "the number of dimensions of " + leaf.path, builder_.op("aten::dim", {leaf.value}),
                    builder_.constant(sizes.size()));
      for (size_t d = 0; d < sizes.size(); ++d) {
        check_size(fmt::format("dimension {} of {}", d, leaf.path),
                   builder_.op("aten::size", {leaf.value, builder_.constant(d)}), sizes[d]);
      }
    } else {
      check<UnsupportedError>(tag == "as_sym_int" && value_name(argument) != nullptr,
                              "{} is of the kind '{}', which is unsupported for inputs", leaf.path, tag);
      check_size(leaf.path, leaf.value, graph_["sym_int_values"][*value_name(argument)]);
    }
  }

  void check_dynamic_sizes() {
    // A bare symbol takes its value from the first size that it stands for. The formulas can then be worked out.
    std::ranges::stable_partition(dynamic_,
                                  [](const DynamicSize& size) { return symbol_name(size.formula) != nullptr; });
    for (const DynamicSize& size : dynamic_) {
      std::set<std::string> unknown;
      add_unknown_symbols(size.formula, unknown);
      // PyTorch leaves a formula of several unknowns to assertions in the graph.
      if (unknown.size() > 1) continue;
      if (unknown.size() == 1) solve(*unknown.begin(), size);
      const Register expected = evaluate(size.formula);
      require(builder_, builder_.op("aten::eq", {size.actual, expected}),
              "{} is {}, but the model was exported with a relation between sizes that makes it {}",
              {builder_.constant(size.subject), size.actual, expected});
    }
  }

  /// A guard is a branch that the model took on its sizes while it was being exported.
  void check_guards() {
    const Value* guards = optional_field(program_, "guards_code");
    if (guards == nullptr) return;
    for (const Value& guard : guards->items()) {
      require(builder_, evaluate(parse_formula(guard.string())), "the model was exported only for inputs L where {}",
              {builder_.constant(guard)});
    }
  }

 private:
  void check_size(const std::string& subject, Register actual, const Value& size) {
    const auto [tag, content] = untag(size);
    if (tag == "as_int") return require_equal(builder_, subject, actual, builder_.constant(content.to_int()));
    dynamic_.push_back({subject, actual, parse_formula(content["expr_str"].string())});
  }

  void add_unknown_symbols(const Expr& expr, std::set<std::string>& unknown) const {
    if (const std::string* name = symbol_name(expr); name != nullptr && !symbols_.contains(*name))
      unknown.insert(*name);
    for (const Expr& operand : expr.operands) add_unknown_symbols(operand, unknown);
  }

  /// Export derives sizes only as `a * symbol + b`, so two values of the formula are enough to invert it.
  void solve(const std::string& symbol, const DynamicSize& size) {
    const auto formula_at = [&](Register value) {
      symbols_[symbol] = value;
      return evaluate(size.formula);
    };
    Register value = size.actual;
    if (symbol_name(size.formula) == nullptr) {
      const Register offset = formula_at(builder_.constant(0));
      const Register slope = builder_.op("aten::sub", {formula_at(builder_.constant(1)), offset});
      value = builder_.op("aten::floordiv", {builder_.op("aten::sub", {size.actual, offset}), slope});
    }
    const auto require_bound = [&](const Value& bound, std::string comparison, std::string_view message) {
      const Register limit = builder_.constant(bound.to_int());
      require(builder_, builder_.op(std::move(comparison), {value, limit}), message,
              {builder_.constant(size.subject), size.actual, formula_at(limit)});
    };
    if (const Value* range = optional_field(program_["range_constraints"], symbol)) {
      // Export reasons as if no size were 0 or 1, but lets them through.
      if (const Value* least = optional_field(*range, "min_val"); least != nullptr && least->to_int() > 2) {
        require_bound(*least, "aten::ge", "{} is {}, but the model was exported for at least {}");
      }
      if (const Value* most = optional_field(*range, "max_val")) {
        require_bound(*most, "aten::le", "{} is {}, but the model was exported for at most {}");
      }
    }
    symbols_[symbol] = value;
  }

  /// The steps from the dict of arguments `L`, as in `L['batch'].rgb`. Nothing if `expr` isn't of that form.
  static std::optional<std::vector<Value>> steps_to_input(const Expr& expr) {
    if (expr.is_name("L")) return std::vector<Value>();
    if (expr.kind != Expr::Kind::Subscript && expr.kind != Expr::Kind::Attribute) return std::nullopt;
    std::optional<std::vector<Value>> steps = steps_to_input(expr[0]);
    if (steps) steps->push_back(expr.kind == Expr::Kind::Attribute ? Value(expr.text) : expr[1].value);
    return steps;
  }

  Register input_at(std::vector<Value> steps) const {
    const auto leaf_at = [&](std::span<const Value> wanted) {
      return std::ranges::find_if(leaves_,
                                  [&](const Leaf& leaf) { return std::ranges::equal(leaf.steps, wanted, equal); });
    };
    auto leaf = leaf_at(steps);
    if (leaf == leaves_.end() && steps.size() > 1) {
      // Strict export numbers the leaves. The items of `*args` are parameters named "args_0" and so on, and those of
      // `**kwargs` go by their keys.
      const bool numbered = equal(steps[0], "flat_args") && steps[1].is_int();
      if (numbered && static_cast<uint64_t>(steps[1].to_int()) < leaves_.size())
        return leaves_[steps[1].to_int()].value;
      if (steps[1].is_int()) steps[1] = fmt::format("{}_{}", to_string(steps[0]), steps[1].to_int());
      leaf = leaf_at(std::span(steps).subspan(1));
    }
    check<UnsupportedError>(leaf != leaves_.end(), "a guard of the program reads {}, which is not one of its inputs",
                            repr(List(steps)));
    return leaf->value;
  }

  Register evaluate(const Expr& expr) {
    using Kind = Expr::Kind;
    if (expr.kind == Kind::Literal) return builder_.constant(expr.value);
    if (const std::string* name = symbol_name(expr)) {
      check<FileError>(symbols_.contains(*name), "no input has the size {}", *name);
      return symbols_[*name];
    }
    if (std::optional<std::vector<Value>> steps = steps_to_input(expr)) return input_at(std::move(*steps));
    if (expr.kind == Kind::Subscript) return builder_.op("aten::__getitem__", {evaluate(expr[0]), evaluate(expr[1])});

    const bool is_call = expr.kind == Kind::Call;
    if (is_call && expr[0].kind == Kind::Attribute &&
        (expr[0].text == "size" || expr[0].text == "stride" || expr[0].text == "storage_offset")) {
      return builder_.op(fmt::format("aten::{}", expr[0].text), {evaluate(expr[0][0])});
    }
    Registers operands;
    for (const Expr& operand : std::span(expr.operands).subspan(is_call ? 1 : 0)) operands.push_back(evaluate(operand));
    if (expr.kind == Kind::Conditional)
      return *apply_to_numbers(builder_, "sym_ite", {operands[1], operands[0], operands[2]});
    const std::string function = is_call ? dotted_name(expr[0]) : std::string(expr.text);
    const std::optional<Register> result =
        expr.kind == Kind::ChainLink ? std::nullopt : apply_to_numbers(builder_, function, operands);
    check<UnsupportedError>(result.has_value(), "'{}' is unsupported in the formula of a size or a guard", function);
    return *result;
  }

  Builder& builder_;
  const Value& program_;
  const Value& graph_;
  std::span<const Leaf> leaves_;
  std::vector<DynamicSize> dynamic_;
  std::map<std::string, Register> symbols_;
};

}  // namespace

void require_equal(Builder& builder, const std::string& subject, Register actual, Register exported) {
  require(builder, builder.op("aten::eq", {actual, exported}), "{} is {}, but the model was exported for {}",
          {builder.constant(subject), actual, exported});
}

void check_inputs(Builder& builder, const Value& program, std::span<const Leaf> leaves,
                  std::span<const Value> arguments) {
  check<FileError>(leaves.size() == arguments.size(), "the program's arguments have {} leaves, but its graph takes {}",
                   leaves.size(), arguments.size());
  Checker checker(builder, program, leaves);
  for (size_t i = 0; i < leaves.size(); ++i) checker.check_leaf(leaves[i], arguments[i]);
  checker.check_dynamic_sizes();
  checker.check_guards();
}

}  // namespace rush::archive::exported
