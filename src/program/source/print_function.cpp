#include "program/source/print_function.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/function_ref.h"
#include "core/format.h"
#include "program/source/operator_names.h"
#include "program/source/source_writer.h"
#include "program/source/spelling.h"

namespace rush::scripting {
namespace {

/// Prints one statement for each node. Constants are spelled where they are used.
class FunctionPrinter {
 public:
  FunctionPrinter(const ir::Function& function, SourceWriter& writer)
      : function_(function), graph_(function.graph()), writer_(writer), names_(graph_.register_count) {
    for (size_t r = 0; r < names_.size(); ++r) names_[r] = fmt::format("_v{}", r);
  }

  std::string run(std::string_view self_type) && {
    const Signature& signature = function_.signature();
    std::vector<std::string> parameters;
    auto next = graph_.body.parameters.begin();
    if (!self_type.empty()) parameters.push_back(fmt::format("{}: {}", names_[*next++] = "self", self_type));
    bool starred = false;
    for (const Parameter& parameter : signature.parameters) {
      if (parameter.keyword_only && !std::exchange(starred, true)) parameters.emplace_back("*");
      const std::string& name = names_[*next++] = as_identifier(parameter.name);
      parameters.push_back(fmt::format("{}: {}", name, annotation(parameter.type)));
      if (parameter.default_value) parameters.back() += "=" + writer_.literal(*parameter.default_value, nullptr);
    }
    text_ = fmt::format("def {}({}) -> {}:\n", signature.name, join(parameters), annotation(signature.result));
    nested(graph_.body, [&] { line("return " + names_[graph_.body.results[0]]); });
    return std::move(text_);
  }

 private:
  using NodeKind = ir::Node::Kind;

  std::string annotation(const Type& type) { return writer_.annotation(type, nullptr); }
  void line(std::string_view statement) { text_.append(2 * depth_, ' ').append(statement) += '\n'; }

  std::string spell(std::span<const ir::Register> registers) const {
    return join(registers, [&](ir::Register r) { return names_[r]; });
  }

  void assign(std::span<const ir::Register> targets, std::span<const ir::Register> values) {
    if (!targets.empty()) line(fmt::format("{} = {}", spell(targets), spell(values)));
  }

  void nested(const ir::Block& block, FunctionRef<void()> finish) {
    ++depth_;
    const size_t before = text_.size();
    for (const ir::Node& node : block.nodes) statement(node);
    finish();
    if (text_.size() == before) line("pass");
    --depth_;
  }

  void statement(const ir::Node& node) {
    if (node.kind == NodeKind::Constant) {
      names_[node.outputs[0]] = writer_.literal(node.constant, nullptr);
    } else if (node.kind == NodeKind::If) {
      line(fmt::format("if {}:", spell(node.inputs)));
      nested(node.blocks[0], [&] { assign(node.outputs, node.blocks[0].results); });
      line("else:");
      nested(node.blocks[1], [&] { assign(node.outputs, node.blocks[1].results); });
    } else if (node.kind == NodeKind::Loop) {
      loop(node);
    } else if (node.kind == NodeKind::SetAttr) {
      line(fmt::format("{}.{} = {}", names_[node.inputs[0]], node.name, names_[node.inputs[1]]));
    } else if (node.kind == NodeKind::Unpack) {
      if (!node.outputs.empty()) line(fmt::format("{}, = {}", spell(node.outputs), spell(node.inputs)));
    } else if (node.name == "prim::RaiseException") {
      line(expression(node));
    } else {
      const std::string value = expression(node);
      line(fmt::format("{} = {}", spell(node.outputs), value));
    }
  }

  /// Every loop becomes a `while`, whose carried values go by the names of its outputs.
  void loop(const ir::Node& node) {
    const ir::Block& body = node.blocks[0];
    const std::string& trip = names_[body.parameters[0]];
    const auto decide = [&](ir::Register goes_on, const std::string& next_trip) {
      line(fmt::format("{}_on = torch.__and__({}, torch.lt({}, {}))", trip, names_[goes_on], next_trip,
                       names_[node.inputs[0]]));
    };
    for (size_t i = 0; i < node.outputs.size(); ++i) names_[body.parameters[i + 1]] = names_[node.outputs[i]];
    assign(node.outputs, std::span(node.inputs).subspan(2));
    line(trip + " = 0");
    decide(node.inputs[1], trip);
    line(fmt::format("while {}_on:", trip));
    nested(body, [&] {
      line(fmt::format("{0}_next = torch.add({0}, 1)", trip));
      decide(body.results[0], trip + "_next");
      assign(node.outputs, std::span(body.results).subspan(1));
      line(fmt::format("{0} = {0}_next", trip));
    });
  }

  std::string expression(const ir::Node& node) {
    const auto first = [&] { return names_[node.inputs[0]]; };
    switch (node.kind) {
      case NodeKind::Operator:
        return operator_call(node);
      case NodeKind::Call:
        return fmt::format("{}({})", writer_.function_name(*node.function), arguments(node));
      case NodeKind::CallMethod:
        return fmt::format("{}.{}({})", first(), node.name, arguments(node, 1));
      case NodeKind::GetAttr:
        return spell_attribute(first(), node.name);
      case NodeKind::New:
        return fmt::format("{0}.__new__({0})", writer_.class_name(*node.cls));
      case NodeKind::MakeTuple:
        return fmt::format("{}({}{})", node.type.names ? annotation(node.type) : "", spell(node.inputs),
                           node.inputs.size() == 1 ? "," : "");
      case NodeKind::MakeList:
        if (node.inputs.empty() && node.type.kind == Type::Kind::Any) return writer_.literal(List(), nullptr);
        return annotated(node, "[" + spell(node.inputs) + "]");
      case NodeKind::MakeDict:
        return annotated(node, "{" + entries(node) + "}");
      case NodeKind::IsInstance:
        return fmt::format("isinstance({}, {})", first(), annotation(node.type));
      default:
        fail<UnsupportedError>("{} has a 'with' statement but no source", function_.qualified_name());
    }
  }

  std::string annotated(const ir::Node& node, const std::string& display) {
    return node.type.kind == Type::Kind::Any ? display
                                             : fmt::format("annotate({}, {})", annotation(node.type), display);
  }

  std::string entries(const ir::Node& node) const {
    std::vector<std::string> parts;
    for (size_t i = 0; i < node.inputs.size(); i += 2) {
      parts.push_back(fmt::format("{}: {}", names_[node.inputs[i]], names_[node.inputs[i + 1]]));
    }
    return join(parts);
  }

  std::string arguments(const ir::Node& node, size_t first = 0) const {
    std::vector<std::string> parts;
    const size_t positional = node.inputs.size() - node.keywords.size();
    for (size_t i = first; i < node.inputs.size(); ++i) {
      parts.push_back((i < positional ? "" : node.keywords[i - positional] + "=") + names_[node.inputs[i]]);
    }
    return join(parts);
  }

  std::string operator_call(const ir::Node& node) {
    if (node.name == "prim::unchecked_cast") {
      return fmt::format("unchecked_cast({}, {})", annotation(node.type), arguments(node));
    }
    const size_t colons = node.name.find("::");
    check<UnsupportedError>(
        colons != std::string::npos && !node.name.starts_with("rush::") && !node.name.starts_with("higher_order::"),
        "{} calls {}, which TorchScript doesn't have", function_.qualified_name(), node.name);
    if (const std::optional<std::string> function = writer_.in_place_of(node.name))
      return fmt::format("{}({})", *function, arguments(node));
    const std::string space = node.name.substr(0, colons);
    const std::string name = node.name.substr(colons + 2);
    const std::string callee = space == "aten" || space == "legacy" ? "torch." + name : "ops." + space + "." + name;
    const auto passes = [&](std::string_view keyword) { return std::ranges::count(node.keywords, keyword) > 0; };
    if (node.name == "aten::view" && passes("dtype")) {
      return fmt::format("{}({})", writer_.view_as_dtype(), arguments(node));
    }
    writer_.note_writes(node.name, passes("out"));
    // These arguments settle what old versions of the format left open.
    const bool is_explicit = passes(name == "full" ? "dtype" : "rounding_mode");
    if (!is_explicit && operator_called(callee, Library::kLatestVersion) == node.name) {
      writer_.require_meaning(callee, node.name);
    }
    return fmt::format("{}({})", callee, arguments(node));
  }

  const ir::Function& function_;
  const ir::Graph& graph_;
  SourceWriter& writer_;
  std::vector<std::string> names_;
  std::string text_;
  size_t depth_ = 0;
};

}  // namespace

std::string print_function(const ir::Function& function, std::string_view self_type, SourceWriter& writer) {
  try {
    return FunctionPrinter(function, writer).run(self_type);
  } catch (Error& error) {
    error.add_note("in " + function.qualified_name());
    throw;
  }
}

}  // namespace rush::scripting
