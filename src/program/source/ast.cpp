#include "program/source/ast.h"

namespace rush::scripting {
namespace {

void add_assigned(const Expr& target, Names& names) {
  if (target.kind == Expr::Kind::Name) names.insert(target.text);
  if (target.kind == Expr::Kind::Attribute || target.kind == Expr::Kind::Subscript) return;
  for (const Expr& part : target.operands) add_assigned(part, names);
}

void add_assigned(const Stmt& stmt, Names& names) {
  if (stmt.kind == Stmt::Kind::Def) return;
  for (const Expr& target : stmt.targets) add_assigned(target, names);
  for (const Stmt& inner : stmt.body) add_assigned(inner, names);
  for (const Stmt& inner : stmt.otherwise) add_assigned(inner, names);
}

}  // namespace

std::string dotted_name(const Expr& expr) {
  if (expr.kind == Expr::Kind::Name) return std::string(expr.text);
  if (expr.kind != Expr::Kind::Attribute) return "";
  std::string name = dotted_name(expr[0]);
  if (!name.empty()) name.append(".").append(expr.text);
  return name;
}

Names assigned_names(const Stmt& stmt) {
  Names names;
  add_assigned(stmt, names);
  return names;
}

}  // namespace rush::scripting
