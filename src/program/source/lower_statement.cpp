#include <limits>
#include <ranges>

#include "base/check.h"
#include "program/source/lower.h"
#include "program/source/lowering.h"

namespace rush::scripting {
namespace {

using NodeKind = ir::Node::Kind;

const Expr& trip_count(const Expr& range) {
  check<UnsupportedError>(range.kind == Expr::Kind::Call && range[0].is_name("range") && range.operands.size() == 2,
                          "an archive's 'for' runs only over range(n)");
  return range[1];
}

}  // namespace

ir::Graph lower(Library& library, const Stmt& def, std::string_view file) {
  Lowering lowering(library);
  try {
    return lowering.function(def, parse_body(def, file));
  } catch (Error& error) {
    error.add_note(fmt::format("in the source of {} ({}:{})", def.name, file, lowering.line()));
    throw;
  }
}

ir::Graph Lowering::function(const Stmt& def, std::span<const Stmt> body) {
  builder_.line = def.line;
  scopes_.emplace_back();
  for (const ParameterDecl& parameter : def.parameters) bind(parameter.name, builder_.parameter());
  const Register result = body_with_result(body);
  return std::move(builder_).finish(result);
}

ir::Block Lowering::nested(Scope& scope, FunctionRef<Registers()> build) {
  scopes_.emplace_back();
  ir::Block block = builder_.block(build);
  scope = std::move(scopes_.back());
  scopes_.pop_back();
  return block;
}

Lowering::Binding Lowering::lookup(std::string_view name) const {
  for (const Scope& scope : std::views::reverse(scopes_)) {
    if (const auto found = scope.find(name); found != scope.end()) return found->second;
  }
  return {};
}

ir::Register Lowering::variable(std::string_view name) const {
  const Binding binding = lookup(name);
  check<FileError>(std::holds_alternative<Register>(binding), "'{}' has no value here", name);
  return std::get<Register>(binding);
}

ir::Register Lowering::body_with_result(std::span<const Stmt> body) {
  const Stmt& last = body.back();
  const bool returns = last.kind == Stmt::Kind::Return;
  statements(body.first(body.size() - (returns ? 1 : 0)));
  builder_.line = last.line;
  return returns && last.value ? expression(*last.value) : builder_.constant({});
}

void Lowering::statements(std::span<const Stmt> body) {
  for (const Stmt& stmt : body) statement(stmt);
}

void Lowering::statement(const Stmt& stmt) {
  builder_.line = stmt.line;
  switch (stmt.kind) {
    case Stmt::Kind::Expression:
      expression(*stmt.value);
      return;
    case Stmt::Kind::Assign:
      return assignment(stmt);
    case Stmt::Kind::Delete:
      for (const Expr& target : stmt.targets) remove(target);
      return;
    case Stmt::Kind::Raise:
      return raise(stmt);
    case Stmt::Kind::Pass:
      return;
    case Stmt::Kind::If:
      return branch(stmt);
    case Stmt::Kind::While:
    case Stmt::Kind::For:
      return loop(stmt);
    case Stmt::Kind::With:
      return with(stmt);
    case Stmt::Kind::Def:
      return bind(stmt.name, &stmt);
    default:
      fail<UnsupportedError>("PyTorch writes no such statement into an archive");
  }
}

void Lowering::assignment(const Stmt& stmt) {
  check<FileError>(stmt.value && stmt.targets.size() == 1, "an assignment takes one target and one value");
  const Expr& target = stmt.targets[0];
  const Expr& value = *stmt.value;

  // A function with a long name is given a short one before it is called.
  if (const std::string name = global_name(value); name.starts_with("__torch__.") && target.kind == Expr::Kind::Name) {
    const Definition* definition = library_.find(name);
    if (definition != nullptr) return bind(target.text, &library_.function_named(name));
  }
  // `a, b = b, a` is how blocks pass on their results, and needs no tuple.
  if (target.kind == Expr::Kind::Tuple && value.kind == Expr::Kind::Tuple &&
      target.operands.size() == value.operands.size()) {
    const Registers values = expressions(value.operands);
    for (size_t i = 0; i < values.size(); ++i) assign(target[i], values[i]);
    return;
  }
  assign(target, expression(value));
}

void Lowering::assign(const Expr& target, Register value) {
  if (target.kind == Expr::Kind::Name) {
    bind(target.text, value);
  } else if (target.kind == Expr::Kind::Attribute) {
    builder_.add(
        {.kind = NodeKind::SetAttr, .inputs = {expression(target[0]), value}, .name = std::string(target.text)}, 0);
  } else {
    check<UnsupportedError>(target.kind == Expr::Kind::Tuple, "PyTorch writes no such assignment into an archive");
    const Registers parts = builder_.unpack(value, target.operands.size());
    for (size_t i = 0; i < parts.size(); ++i) assign(target[i], parts[i]);
  }
}

void Lowering::raise(const Stmt& stmt) {
  check<FileError>(stmt.value.has_value(), "'raise' names no exception");
  const bool called = stmt.value->kind == Expr::Kind::Call;
  const Expr& exception = *stmt.value;
  check<UnsupportedError>(!called || exception.operands.size() <= 2, "an exception takes at most a message");
  const Register message = called && exception.operands.size() == 2 ? expression(exception[1]) : builder_.constant("");
  const std::string name = dotted_name(called ? exception[0] : exception);
  builder_.op("prim::RaiseException",
              {message, builder_.constant(name.find('.') == name.npos ? "builtins." + name : name)});
}

void Lowering::remove(const Expr& target) {
  if (target.kind == Expr::Kind::Name) return bind(target.text, {});
  check<FileError>(target.kind == Expr::Kind::Subscript, "only a variable or an item can be deleted");
  builder_.op("aten::Delete", expressions(target.operands));
}

void Lowering::branch(const Stmt& stmt) {
  ir::Node node = {.kind = NodeKind::If, .inputs = {expression(*stmt.value)}};
  Scope arms[2];
  Names assigned;
  for (const int arm : {0, 1}) {
    node.blocks.push_back(nested(arms[arm], [&] {
      statements(arm == 0 ? stmt.body : stmt.otherwise);
      return Registers();
    }));
    for (const auto& [name, binding] : arms[arm]) assigned.insert(name);
  }

  std::vector<std::string_view> merged;
  for (const std::string_view name : assigned) {
    const auto after = [&](const Scope& arm) { return arm.contains(name) ? arm.at(name) : lookup(name); };
    const Binding ends[] = {after(arms[0]), after(arms[1])};
    if (std::holds_alternative<Register>(ends[0]) && std::holds_alternative<Register>(ends[1])) {
      for (const int arm : {0, 1}) node.blocks[arm].results.push_back(std::get<Register>(ends[arm]));
      merged.push_back(name);
    } else {
      bind(name, {});
    }
  }
  const Registers& outputs = builder_.add(std::move(node), merged.size());
  for (size_t i = 0; i < merged.size(); ++i) bind(merged[i], outputs[i]);
}

void Lowering::loop(const Stmt& stmt) {
  const bool counted = stmt.kind == Stmt::Kind::For;
  const auto goes_on = [&] { return counted ? builder_.constant(true) : expression(*stmt.value); };
  const Register trips =
      counted ? expression(trip_count(*stmt.value)) : builder_.constant(std::numeric_limits<int64_t>::max());
  ir::Node node = {.kind = NodeKind::Loop, .inputs = {trips, goes_on()}};

  Names carried = assigned_names(stmt);
  std::erase_if(carried, [&](std::string_view name) { return !std::holds_alternative<Register>(lookup(name)); });
  for (const std::string_view name : carried) node.inputs.push_back(variable(name));

  Scope scope;
  node.blocks.push_back(nested(scope, [&] {
    const Register trip = builder_.parameter();
    for (const std::string_view name : carried) bind(name, builder_.parameter());
    if (counted) assign(stmt.targets[0], trip);
    statements(stmt.body);
    Registers results = {goes_on()};
    for (const std::string_view name : carried) results.push_back(variable(name));
    return results;
  }));
  auto output = builder_.add(std::move(node), carried.size()).begin();
  for (const std::string_view name : carried) bind(name, *output++);
}

void Lowering::with(const Stmt& stmt) {
  const Register manager = expression(*stmt.value);
  const Register entered = builder_.add({.kind = NodeKind::CallMethod, .inputs = {manager}, .name = "__enter__"});
  for (const Expr& target : stmt.targets) assign(target, entered);

  ir::Node node = {.kind = NodeKind::With, .inputs = {manager}};
  Scope scope;
  node.blocks.push_back(nested(scope, [&] {
    statements(stmt.body);
    return Registers();
  }));
  std::vector<std::string_view> values;
  for (const auto& [name, binding] : scope) {
    bind(name, binding);
    if (!std::holds_alternative<Register>(binding)) continue;
    node.blocks[0].results.push_back(std::get<Register>(binding));
    values.push_back(name);
  }
  const Registers& outputs = builder_.add(std::move(node), values.size());
  for (size_t i = 0; i < values.size(); ++i) bind(values[i], outputs[i]);
}

}  // namespace rush::scripting
