#include "base/check.h"
#include "base/context.h"
#include "ops/dispatch/dispatch.h"
#include "program/source/constants.h"
#include "program/source/lowering.h"
#include "program/source/operator_names.h"
#include "program/source/types.h"

namespace rush::scripting {
namespace {

using Kind = Expr::Kind;
using NodeKind = ir::Node::Kind;

/// The second argument of `isinstance`, which may be a tuple of types.
Type tested_type(Library& library, const Expr& types) {
  if (types.kind != Kind::Tuple) return resolve_type(library, types);
  Type any_of = {Type::Kind::Union};
  for (const Expr& member : types.operands) any_of.arguments.push_back(resolve_type(library, member));
  return any_of;
}

/// PyTorch's tracer writes the 2.5 in `x * 2.5` as a constant tensor of float64, which would make the product of
/// integers float64 too. Its executor turns such an operand of the four basic operations back into a number.
std::optional<Value> traced_number(Library& library, std::string_view op, const Expr& call) {
  if (op != "aten::add" && op != "aten::sub" && op != "aten::mul" && op != "aten::div") return std::nullopt;
  const bool is_plain =
      call.operands.size() == 3 || (call.operands.size() == 4 && op != "aten::div" && call[3].text != "out");
  if (!is_plain || call[2].kind != Kind::Attribute || !call[2][0].is_name("CONSTANTS")) return std::nullopt;
  const Value constant = evaluate_constant(library, call[2]);
  if (!constant.is_tensor() || constant.tensor().dim() > 0 || is_quantized(constant.tensor().dtype()))
    return std::nullopt;
  const ContextScope scope;
  context() = {};  // A graph may be built while something is being traced or converted.
  return ops::call_builtin("aten::item", Arguments::of(constant));
}

}  // namespace

std::string Lowering::global_name(const Expr& expr) const {
  const Expr* root = &expr;
  while (root->kind == Kind::Attribute) root = &(*root)[0];
  const bool global = root->kind == Kind::Name && std::holds_alternative<std::monostate>(lookup(root->text));
  return global ? dotted_name(expr) : "";
}

ir::Register Lowering::expression(const Expr& expr) {
  const bool is_name = expr.kind == Kind::Name || expr.kind == Kind::Attribute;
  if (!is_name || !global_name(expr).empty()) {
    if (std::optional<Value> value = atomic_constant(library_, expr))
      return builder_.add({.kind = NodeKind::Constant, .constant = std::move(*value), .span = expr.span});
  }
  switch (expr.kind) {
    case Kind::Name:
      return variable(expr.text);
    case Kind::Attribute:
      return attribute(expr, expr[0], std::string(expr.text));
    case Kind::Subscript:
      return subscript(expr);
    case Kind::Call:
      return call(expr);
    case Kind::Tuple:
      return builder_.add({.kind = NodeKind::MakeTuple, .inputs = expressions(expr.operands)});
    case Kind::List:
      return builder_.add({.kind = NodeKind::MakeList, .inputs = expressions(expr.operands)});
    case Kind::Dict:
      return builder_.add({.kind = NodeKind::MakeDict, .inputs = expressions(expr.operands)});
    default:
      fail<UnsupportedError>("PyTorch writes no such expression into an archive");
  }
}

ir::Register Lowering::attribute(const Expr& read, const Expr& object, std::string name) {
  return builder_.add(
      {.kind = NodeKind::GetAttr, .inputs = {expression(object)}, .name = std::move(name), .span = read.span});
}

Registers Lowering::expressions(std::span<const Expr> exprs) {
  Registers values;
  values.reserve(exprs.size());
  for (const Expr& expr : exprs) values.push_back(expression(expr));
  return values;
}

ir::Register Lowering::subscript(const Expr& expr) {
  const Register sequence = expression(expr[0]);
  const Expr& index = expr[1];
  if (index.kind != Kind::Slice) return builder_.op("aten::__getitem__", {sequence, expression(index)});
  const bool has_step = index[2].kind != Kind::Literal || !index[2].value.is_none();
  return builder_.op("aten::slice", {sequence, expression(index[0]), expression(index[1]),
                                     has_step ? expression(index[2]) : builder_.constant(1)});
}

ir::Register Lowering::call(const Expr& call) {
  const Expr& callee = call[0];
  const std::string name = global_name(callee);
  if (name.empty() && callee.kind == Kind::Attribute) {
    return with_arguments({.kind = NodeKind::CallMethod,
                           .inputs = {expression(callee[0])},
                           .name = std::string(callee.text),
                           .span = call.span},
                          call);
  }
  if (name.empty()) {
    const Binding binding = callee.kind == Kind::Name ? lookup(callee.text) : Binding();
    const auto* function = std::get_if<const ir::Function*>(&binding);
    check<FileError>(function != nullptr, "something other than a function is called");
    return with_arguments({.kind = NodeKind::Call, .function = *function}, call);
  }
  if (name.starts_with("__torch__.")) return call_definition(name, call);
  if (const std::optional<Register> result = special_form(name, call)) return *result;
  std::optional<std::string> op = operator_called(name, library_.version());
  check<UnsupportedError>(op.has_value(), "the function {} is unknown", name);
  if (std::optional<Value> number = traced_number(library_, *op, call)) {
    Expr plain = call;
    plain.operands[2] = {.kind = Kind::Literal, .value = std::move(*number)};
    return with_arguments({.kind = NodeKind::Operator, .name = std::move(*op)}, plain);
  }
  return with_arguments({.kind = NodeKind::Operator, .name = std::move(*op)}, call);
}

std::optional<ir::Register> Lowering::special_form(std::string_view callee, const Expr& call) {
  const auto is = [&](std::string_view form, size_t arguments) {
    if (callee != form) return false;
    const size_t given = call.operands.size() - 1;
    check<FileError>(given == arguments, "{} takes {} arguments, but got {}", form, arguments, given);
    return true;
  };
  if (is("annotate", 2)) return annotate(call[1], call[2]);
  if (is("unchecked_cast", 2)) return expression(call[2]);
  if (is("ops.prim.unchecked_unwrap_optional", 1)) return expression(call[1]);
  if (is("uninitialized", 1)) return builder_.constant({});
  if (is("getattr", 2)) return attribute(call, call[1], evaluate_constant(library_, call[2]).string());
  if (is("fork", 1) || is("awaitable", 1)) return run_nested_def(call[1]);
  if (is("isinstance", 2)) {
    return builder_.add(
        {.kind = NodeKind::IsInstance, .inputs = {expression(call[1])}, .type = tested_type(library_, call[2])});
  }
  return std::nullopt;
}

ir::Register Lowering::annotate(const Expr& annotation, const Expr& value) {
  if (value.kind == Kind::Call && value.operands.size() == 1 && value[0].kind == Kind::Attribute &&
      value[0].text == "tolist") {
    return builder_.op("aten::tolist", {expression(value[0][0])});
  }
  // These mark where a tensor is passed for a number.
  if (annotation.is_name("number")) return builder_.op("aten::ScalarImplicit", {expression(value)});
  if (annotation.is_name("int")) return builder_.op("aten::IntImplicit", {expression(value)});
  if (annotation.is_name("float")) return builder_.op("aten::FloatImplicit", {expression(value)});
  if (annotation.is_name("complex")) return builder_.op("aten::ComplexImplicit", {expression(value)});
  if (value.kind != Kind::List && value.kind != Kind::Dict) return expression(value);
  return builder_.add({.kind = value.kind == Kind::List ? NodeKind::MakeList : NodeKind::MakeDict,
                       .inputs = expressions(value.operands),
                       .type = resolve_type(library_, annotation)});
}

ir::Register Lowering::run_nested_def(const Expr& name) {
  const Binding binding = name.kind == Kind::Name ? lookup(name.text) : Binding();
  const auto* def = std::get_if<const Stmt*>(&binding);
  check<FileError>(def != nullptr && (*def)->parameters.empty(), "only a nested function of nothing can be forked");
  // Archives fork each function once, in the block that defines it. Holding to that rules out endless inlining.
  check<FileError>(scopes_.back().erase(name.text) == 1, "{} is forked outside the block that defines it", name.text);

  const int line = builder_.line;
  scopes_.emplace_back();
  const Register result = body_with_result((*def)->body);
  scopes_.pop_back();
  builder_.line = line;
  return result;
}

ir::Register Lowering::call_definition(const std::string& name, const Expr& call) {
  if (call[0].text == "__new__") {
    const std::string class_name = dotted_name(call[0][0]);
    // Like an unknown operator, a class from C++ should fail only if it is reached.
    if (class_name.starts_with("__torch__.torch.classes.")) return builder_.op("prim::CreateObject", {});
    return builder_.add({.kind = NodeKind::New, .cls = library_.class_named(class_name)});
  }
  const Definition& definition = library_.definition(name);
  if (definition.kind != Definition::Kind::NamedTuple) {
    return with_arguments({.kind = NodeKind::Call, .function = &library_.function_named(name)}, call);
  }
  return builder_.add({.kind = NodeKind::MakeTuple,
                       .inputs = expressions(std::span(call.operands).subspan(1)),
                       .type = defined_type(definition)});
}

ir::Register Lowering::with_arguments(ir::Node node, const Expr& call) {
  for (const Expr& argument : std::span(call.operands).subspan(1)) {
    const bool named = argument.kind == Kind::Keyword;
    check<FileError>(named || node.keywords.empty(), "a positional argument follows a named one");
    if (named) node.keywords.emplace_back(argument.text);
    node.inputs.push_back(expression(named ? argument[0] : argument));
  }
  return builder_.add(std::move(node));
}

}  // namespace rush::scripting
