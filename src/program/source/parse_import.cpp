#include "program/source/parse_import.h"

#include <string>

namespace rush::scripting {

Stmt parse_import(TokenStream& tokens) {
  Stmt stmt = {.kind = Stmt::Kind::Import, .line = tokens.peek().line};
  std::string package;
  if (tokens.accept("from")) {
    while (!tokens.at("import") && !tokens.peek().text.empty()) package += tokens.next().text;
    package += '.';
  }
  tokens.expect("import");
  if (tokens.accept("*")) return stmt;

  const bool bracketed = tokens.accept("(");
  do {
    if (bracketed && tokens.at(")")) break;
    std::string_view name = tokens.expect_name();
    std::string path = package + std::string(name);
    while (tokens.accept(".")) path.append(".").append(tokens.expect_name());
    if (tokens.accept("as")) {
      name = tokens.expect_name();
    } else if (package.empty()) {
      path = name;  // `import a.b` binds `a`.
    }
    stmt.extras.push_back({.kind = Expr::Kind::Keyword, .line = stmt.line, .text = name, .value = std::move(path)});
  } while (tokens.accept(","));
  if (bracketed) tokens.expect(")");
  return stmt;
}

}  // namespace rush::scripting
