#include <utility>

#include "script/ast.h"
#include "script/parse_expression.h"

namespace rush::scripting {
namespace {

class StatementParser {
 public:
  StatementParser(std::string_view source, std::string_view file) : tokens_(source, file) {}

  std::vector<Stmt> statements_until(Token::Kind end) {
    std::vector<Stmt> statements;
    while (!tokens_.accept(end)) add_line(statements);
    return statements;
  }

 private:
  Stmt start(Stmt::Kind kind) const { return {.kind = kind, .line = tokens_.peek().line}; }

  /// A module may have an attribute with a keyword's name, and then declares it as it does any other.
  bool accept_keyword(std::string_view keyword) { return tokens_.peek(1).text != ":" && tokens_.accept(keyword); }

  bool at_end_of_statement() const { return tokens_.at(Token::Kind::Newline) || tokens_.at(";"); }

  void end_line() {
    if (!tokens_.accept(Token::Kind::Newline)) tokens_.fail_expecting("the end of the line");
  }

  void add_line(std::vector<Stmt>& statements) {
    if (accept_keyword("if")) return statements.push_back(conditional());
    if (accept_keyword("while")) return statements.push_back(while_loop());
    if (accept_keyword("for")) return statements.push_back(for_loop());
    if (accept_keyword("with")) return statements.push_back(with());
    if (tokens_.at("@") || ((tokens_.at("def") || tokens_.at("class")) && tokens_.peek(1).text != ":")) {
      return statements.push_back(definition());
    }
    add_simple_statements(statements);
  }

  void add_simple_statements(std::vector<Stmt>& statements) {
    do {
      statements.push_back(simple_statement());
    } while (tokens_.accept(";") && !tokens_.at(Token::Kind::Newline));
    end_line();
  }

  std::vector<Stmt> block() {
    const TokenStream::Level level(tokens_);
    tokens_.expect(":");
    if (tokens_.accept(Token::Kind::Newline)) {
      if (!tokens_.accept(Token::Kind::Indent)) tokens_.fail_expecting("an indented block");
      return statements_until(Token::Kind::Dedent);
    }
    std::vector<Stmt> statements;
    add_simple_statements(statements);
    return statements;
  }

  Stmt conditional() {
    Stmt stmt = start(Stmt::Kind::If);
    stmt.value = parse_expression(tokens_);
    stmt.body = block();
    if (tokens_.accept("elif")) {
      const TokenStream::Level level(tokens_);
      stmt.otherwise.push_back(conditional());
    } else if (tokens_.accept("else")) {
      stmt.otherwise = block();
    }
    return stmt;
  }

  Stmt while_loop() {
    Stmt stmt = start(Stmt::Kind::While);
    stmt.value = parse_expression(tokens_);
    stmt.body = loop_body();
    return stmt;
  }

  Stmt for_loop() {
    Stmt stmt = start(Stmt::Kind::For);
    stmt.targets.push_back(parse_loop_target(tokens_));
    tokens_.expect("in");
    stmt.value = parse_expressions(tokens_);
    stmt.body = loop_body();
    return stmt;
  }

  std::vector<Stmt> loop_body() {
    std::vector<Stmt> body = block();
    if (tokens_.at("else")) tokens_.fail("TorchScript has no 'else' after a loop");
    return body;
  }

  Stmt with() {
    Stmt stmt = start(Stmt::Kind::With);
    stmt.value = parse_expression(tokens_);
    if (tokens_.accept("as")) stmt.targets.push_back(parse_expression(tokens_));
    if (tokens_.accept(",")) {
      const TokenStream::Level level(tokens_);
      stmt.body.push_back(with());
    } else {
      stmt.body = block();
    }
    return stmt;
  }

  Stmt definition() {
    std::vector<Expr> decorators;
    for (; tokens_.accept("@"); end_line()) decorators.push_back(parse_expression(tokens_));
    Stmt stmt = start(tokens_.at("class") ? Stmt::Kind::Class : Stmt::Kind::Def);
    stmt.decorators = std::move(decorators);
    tokens_.expect(stmt.kind == Stmt::Kind::Class ? "class" : "def");
    stmt.name = tokens_.expect_name();
    if (stmt.kind == Stmt::Kind::Def) {
      stmt.parameters = parameters();
      if (tokens_.accept("->")) stmt.annotation = parse_expression(tokens_);
    } else if (tokens_.accept("(")) {
      if (!tokens_.at(")")) stmt.extras = comma_separated();
      tokens_.expect(")");
    }
    stmt.body = block();
    return stmt;
  }

  std::vector<ParameterDecl> parameters() {
    std::vector<ParameterDecl> declared;
    bool keyword_only = false;
    tokens_.expect("(");
    while (!tokens_.at(")")) {
      if (tokens_.accept("*")) {
        keyword_only = true;
      } else {
        ParameterDecl& parameter = declared.emplace_back();
        parameter.name = tokens_.expect_name();
        parameter.keyword_only = keyword_only;
        if (tokens_.accept(":")) parameter.annotation = parse_expression(tokens_);
        if (tokens_.accept("=")) parameter.default_value = parse_expression(tokens_);
      }
      if (!tokens_.accept(",")) break;
    }
    tokens_.expect(")");
    return declared;
  }

  std::vector<Expr> comma_separated() {
    std::vector<Expr> items;
    do {
      items.push_back(parse_expression(tokens_));
    } while (tokens_.accept(","));
    return items;
  }

  Stmt simple_statement() {
    if (accept_keyword("pass")) return start(Stmt::Kind::Pass);
    if (accept_keyword("break")) return start(Stmt::Kind::Break);
    if (accept_keyword("continue")) return start(Stmt::Kind::Continue);
    if (accept_keyword("return")) return with_optional_value(Stmt::Kind::Return);
    if (accept_keyword("raise")) return with_optional_value(Stmt::Kind::Raise);
    if (accept_keyword("assert")) {
      Stmt stmt = start(Stmt::Kind::Assert);
      stmt.value = parse_expression(tokens_);
      if (tokens_.accept(",")) stmt.extras.push_back(parse_expression(tokens_));
      return stmt;
    }
    if (accept_keyword("del")) {
      Stmt stmt = start(Stmt::Kind::Delete);
      stmt.targets = comma_separated();
      return stmt;
    }
    if ((tokens_.at("import") || tokens_.at("from")) && tokens_.peek(1).kind == Token::Kind::Name) {
      while (!at_end_of_statement()) tokens_.next();
      return start(Stmt::Kind::Import);
    }
    return assignment_or_expression();
  }

  Stmt with_optional_value(Stmt::Kind kind) {
    Stmt stmt = start(kind);
    if (!at_end_of_statement()) stmt.value = parse_expressions(tokens_);
    return stmt;
  }

  Stmt assignment_or_expression() {
    Stmt stmt = start(Stmt::Kind::Assign);
    Expr first = parse_expressions(tokens_);
    if (at_end_of_statement()) {
      stmt.kind = Stmt::Kind::Expression;
      stmt.value = std::move(first);
      return stmt;
    }
    stmt.targets.push_back(std::move(first));
    if (tokens_.at(Token::Kind::Symbol) && tokens_.peek().text.size() > 1 && tokens_.peek().text.ends_with('=')) {
      stmt.kind = Stmt::Kind::Augment;
      stmt.name = tokens_.next().text;
      stmt.value = parse_expressions(tokens_);
      return stmt;
    }
    if (tokens_.accept(":")) stmt.annotation = parse_expression(tokens_);
    while (tokens_.accept("=")) {
      if (stmt.value) stmt.targets.push_back(std::move(*stmt.value));
      stmt.value = parse_expressions(tokens_);
    }
    return stmt;
  }

  TokenStream tokens_;
};

}  // namespace

std::vector<Stmt> parse(std::string_view source, std::string_view file) {
  return StatementParser(source, file).statements_until(Token::Kind::End);
}

}  // namespace rush::scripting
