#include <algorithm>
#include <utility>

#include "program/source/ast.h"
#include "program/source/comments.h"
#include "program/source/parse_expression.h"
#include "program/source/parse_import.h"

namespace rush::scripting {
namespace {

/// By their first word.
constexpr std::pair<std::string_view, std::string_view> kUnsupportedStatements[] = {
    {"try", "'try'"}, {"async", "'async'"}, {"global", "'global'"}, {"nonlocal", "'nonlocal'"}};

class StatementParser {
 public:
  struct Options {
    bool is_valid;    ///< Python has run the source, so whatever this parser can't read in it is merely unsupported.
    bool is_outline;  ///< Functions lose their bodies.
  };

  explicit StatementParser(TokenStream& tokens, Options options = {}) : tokens_(tokens), options_(options) {}

  std::vector<Stmt> statements_until(Token::Kind end) {
    std::vector<Stmt> statements;
    while (!tokens_.accept(end)) tokens_.is_python() ? add_python_line(statements) : add_line(statements);
    return statements;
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

 private:
  Stmt start(Stmt::Kind kind) const { return {.kind = kind, .line = tokens_.peek().line, .span = tokens_.peek().text}; }

  /// A module may have an attribute with a keyword's name, and then declares it as it does any other.
  bool accept_keyword(const auto& keyword) {
    return tokens_.at(keyword) && !tokens_.peek(1).is(":") && tokens_.accept(keyword);
  }

  bool at_end_of_statement() const { return tokens_.at(Token::Kind::Newline) || tokens_.at(";"); }

  void end_line() {
    if (!tokens_.accept(Token::Kind::Newline)) tokens_.fail_expecting("the end of the line");
  }

  void add_python_line(std::vector<Stmt>& statements) {
    const Token& first = tokens_.peek();
    for (const auto& [word, name] : kUnsupportedStatements) {
      if (first.text == word) return statements.push_back(skip_statement(name));
    }
    try {
      add_line(statements);
    } catch (const SyntaxError&) {
      // `match` is a keyword only where nothing else makes sense.
      if (!options_.is_valid && first.text != "match") throw;
      tokens_.rewind(first);
      statements.push_back(skip_statement(first.text == "match" ? "'match'" : "the syntax of this statement"));
    }
  }

  /// Passes over a statement with all its clauses. It is an error only if it is compiled.
  Stmt skip_statement(std::string_view name) {
    Stmt stmt = start(Stmt::Kind::Unsupported);
    stmt.name = name;
    const auto goes_on = [&] {
      return tokens_.at(Token::Kind::Indent) || tokens_.at("except") || tokens_.at("finally") || tokens_.at("elif") ||
             tokens_.at("else");
    };
    for (int depth = 0; !tokens_.at(Token::Kind::End);) {
      const Token::Kind kind = tokens_.next().kind;
      depth += (kind == Token::Kind::Indent) - (kind == Token::Kind::Dedent);
      if (depth == 0 && (kind == Token::Kind::Newline || kind == Token::Kind::Dedent) && !goes_on()) break;
    }
    return stmt;
  }

  void add_line(std::vector<Stmt>& statements) {
    if (accept_keyword("if")) return statements.push_back(conditional());
    if (accept_keyword("while")) return statements.push_back(while_loop());
    if (accept_keyword("for")) return statements.push_back(for_loop());
    if (accept_keyword("with")) return statements.push_back(with());
    if (tokens_.at("@") || ((tokens_.at("def") || tokens_.at("class")) && !tokens_.peek(1).is(":"))) {
      return statements.push_back(definition());
    }
    add_simple_statements(statements);
  }

  void add_simple_statements(std::vector<Stmt>& statements) {
    do {
      const Token& first = tokens_.peek();
      statements.push_back(simple_statement());
      statements.back().span = tokens_.since(first);
    } while (tokens_.accept(";") && !tokens_.at(Token::Kind::Newline));
    end_line();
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
    return with_loop_body(std::move(stmt));
  }

  Stmt for_loop() {
    Stmt stmt = start(Stmt::Kind::For);
    stmt.targets.push_back(parse_loop_target(tokens_));
    tokens_.expect("in");
    stmt.value = parse_expressions(tokens_);
    return with_loop_body(std::move(stmt));
  }

  Stmt with_loop_body(Stmt loop) {
    loop.body = block();
    return tokens_.at("else") ? skip_statement("'else' after a loop") : std::move(loop);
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
    stmt.span = stmt.name;
    if (stmt.kind == Stmt::Kind::Def) {
      stmt.parameters = parameters();
      if (tokens_.accept("->")) stmt.annotation = parse_expression(tokens_);
    } else if (tokens_.accept("(")) {
      for (; !tokens_.accept(")"); tokens_.accept(",")) {
        const bool is_option = tokens_.peek(1).is("=") && !tokens_.expect_name().empty() && tokens_.accept("=");
        if (Expr base = parse_expression(tokens_); !is_option) stmt.extras.push_back(std::move(base));
      }
    }
    const Token& colon = tokens_.peek();
    std::vector<Stmt> body = block();
    stmt.body_text = tokens_.since(colon);
    stmt.body_line = colon.line;
    if (stmt.kind == Stmt::Kind::Class || !options_.is_outline) stmt.body = std::move(body);
    return stmt;
  }

  std::vector<ParameterDecl> parameters() {
    std::vector<ParameterDecl> declared;
    bool keyword_only = false;
    tokens_.expect("(");
    while (!tokens_.at(")")) {
      const int stars = tokens_.accept("*") ? 1 : tokens_.accept("**") ? 2 : 0;
      if (!tokens_.accept("/") && !(stars == 1 && tokens_.at(","))) {
        ParameterDecl& parameter = declared.emplace_back();
        parameter.stars = stars;
        parameter.line = tokens_.peek().line;
        parameter.name = tokens_.expect_name();
        parameter.keyword_only = keyword_only;
        if (tokens_.accept(":")) parameter.annotation = parse_expression(tokens_);
        if (tokens_.accept("=")) parameter.default_value = parse_expression(tokens_);
      }
      keyword_only |= stars == 1;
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
    if (accept_keyword("raise")) {
      Stmt stmt = with_optional_value(Stmt::Kind::Raise);
      if (tokens_.accept("from")) stmt.extras.push_back(parse_expression(tokens_));
      return stmt;
    }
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
    const bool imports = tokens_.at("import") || tokens_.at("from");
    if (imports && (tokens_.is_python() || tokens_.peek(1).kind == Token::Kind::Name)) return parse_import(tokens_);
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

  TokenStream& tokens_;
  Options options_;
};

}  // namespace

std::vector<Stmt> parse(std::string_view source, std::string_view file) {
  TokenStream tokens(source, file);
  return StatementParser(tokens).statements_until(Token::Kind::End);
}

std::vector<Stmt> parse_outline(std::string_view source, std::string_view file) {
  TokenStream tokens(source, file);
  return StatementParser(tokens, {.is_outline = true}).statements_until(Token::Kind::End);
}

std::vector<Stmt> parse_body(const Stmt& def, std::string_view file) {
  TokenStream tokens({.text = def.body_text, .file = file, .first_line = def.body_line, .is_within_limits = true});
  return StatementParser(tokens).block();
}

std::vector<Stmt> parse_python(std::string_view source, std::string_view file, int definition_line) {
  for (int line = 1; line < definition_line; ++line) {
    source = {std::ranges::find_if(source, [](char c) { return c == '\r' || c == '\n'; }), source.end()};
    source.remove_prefix(source.starts_with("\r\n") ? 2 : std::min<size_t>(source.size(), 1));
  }
  const bool is_part = definition_line > 0;
  TokenStream tokens({source, file, Dialect::Python, is_part ? Passage::Extent::Definition : Passage::Extent::File,
                      std::max(definition_line, 1)});
  std::vector<Stmt> statements = StatementParser(tokens, {.is_valid = is_part}).statements_until(Token::Kind::End);
  apply_comments(statements, tokens);
  return statements;
}

}  // namespace rush::scripting
