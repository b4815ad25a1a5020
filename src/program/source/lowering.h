#pragma once

#include <map>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "program/source/builder.h"
#include "program/source/library.h"

namespace rush::scripting {

/// The state of lowering one function. `lower_statement.cpp` and `lower_expression.cpp` each define a half.
class Lowering {
 public:
  explicit Lowering(Library& library) : library_(library) {}

  ir::Graph function(const Stmt& def, std::span<const Stmt> body);
  int line() const { return builder_.line; }

 private:
  using Register = ir::Register;
  /// What a variable stands for: nothing usable, a value, another name for a function, or a nested `def`.
  using Binding = std::variant<std::monostate, Register, const ir::Function*, const Stmt*>;
  /// The variables that one block assigns.
  using Scope = std::map<std::string_view, Binding>;

  /// Lowers into a nested block with a scope of its own, which is handed back in `scope`.
  ir::Block nested(Scope& scope, FunctionRef<Registers()> build);
  void bind(std::string_view name, Binding binding) { scopes_.back()[name] = binding; }
  Binding lookup(std::string_view name) const;
  Register variable(std::string_view name) const;

  Register body_with_result(std::span<const Stmt> body);
  void statements(std::span<const Stmt> body);
  void statement(const Stmt& stmt);
  void assignment(const Stmt& stmt);
  void assign(const Expr& target, Register value);
  void raise(const Stmt& stmt);
  void remove(const Expr& target);
  void branch(const Stmt& stmt);
  void loop(const Stmt& stmt);
  void with(const Stmt& stmt);

  Register expression(const Expr& expr);
  ir::Register attribute(const Expr& read, const Expr& object, std::string name);
  Registers expressions(std::span<const Expr> exprs);
  Register subscript(const Expr& expr);
  Register call(const Expr& call);
  std::optional<Register> special_form(std::string_view callee, const Expr& call);
  Register annotate(const Expr& annotation, const Expr& value);
  Register run_nested_def(const Expr& name);
  Register call_definition(const std::string& name, const Expr& call);
  /// Adds `node`, with the call's arguments after any inputs that it has.
  Register with_arguments(ir::Node node, const Expr& call);
  /// The dotted name that `expr` spells, or "" if it starts from a variable or is no name at all.
  std::string global_name(const Expr& expr) const;

  Library& library_;
  Builder builder_;
  std::vector<Scope> scopes_;
};

}  // namespace rush::scripting
