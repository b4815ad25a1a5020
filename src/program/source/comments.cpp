#include "program/source/comments.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "program/source/parse_expression.h"

namespace rush::scripting {
namespace {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

bool starts_with_ignore(std::string_view text) {
  constexpr std::string_view kWord = "ignore";
  return text == kWord || (text.starts_with(kWord) && std::string_view(" \t[").find(text[kWord.size()]) != text.npos);
}

int last_line(int line, std::string_view span) { return line + static_cast<int>(std::ranges::count(span, '\n')); }

class CommentReader {
 public:
  explicit CommentReader(const TokenStream& tokens) : tokens_(tokens) {}

  void visit(std::vector<Stmt>& statements) const {
    for (Stmt& stmt : statements) {
      if (stmt.kind == Stmt::Kind::Def) read_signature(stmt);
      if (stmt.kind == Stmt::Kind::Assign && !stmt.annotation && stmt.targets.size() == 1) {
        stmt.annotation = type_on(last_line(stmt.line, stmt.span));
      }
      for (ParameterDecl& parameter : stmt.parameters) mark_if_ignored(parameter.annotation);
      mark_if_ignored(stmt.annotation);
      visit(stmt.body);
      visit(stmt.otherwise);
    }
  }

 private:
  /// What follows `tag` in the comment on a line. One comment may hold several, each after a `#` of its own.
  std::string_view tagged(int line, std::string_view tag) const {
    const auto comment = tokens_.comments().find(line);
    for (std::string_view rest = comment == tokens_.comments().end() ? "" : comment->second; !rest.empty();) {
      const size_t end = std::min(rest.find('#', 1), rest.size());
      const std::string_view part = trimmed(rest.substr(1, end - 1));
      if (part.starts_with(tag)) return trimmed(part.substr(tag.size()));
      rest.remove_prefix(end);
    }
    return {};
  }

  /// Nothing if the comment is prose that happens to begin with "type:".
  std::optional<Expr> type_on(int line) const {
    const std::string_view text = tagged(line, "type:");
    if (text.empty() || starts_with_ignore(text)) return std::nullopt;
    try {
      TokenStream tokens(tokens_, text, line);
      Expr type = parse_expression(tokens);
      return tokens.at(Token::Kind::Newline) ? std::optional(std::move(type)) : std::nullopt;
    } catch (const SyntaxError&) {
      return std::nullopt;
    }
  }

  void read_signature(Stmt& def) const {
    for (ParameterDecl& parameter : def.parameters) {
      const bool ends_line = &parameter == &def.parameters.back() || (&parameter)[1].line > parameter.line;
      if (!parameter.annotation && ends_line) parameter.annotation = type_on(parameter.line);
    }
    for (int line = def.line; line <= def.body[0].line; ++line) {
      const std::string_view text = tagged(line, "type:");
      if (!text.starts_with('(') || text.find("->") == text.npos) continue;
      TokenStream tokens(tokens_, text, line);
      read_parameters(def, tokens);
      tokens.expect("->");
      def.annotation = parse_expression(tokens);
      return;
    }
  }

  static void read_parameters(Stmt& def, TokenStream& tokens) {
    std::vector<Expr> types;
    tokens.expect("(");
    for (; !tokens.accept(")"); tokens.accept(",")) {
      if (!tokens.accept("*")) tokens.accept("**");
      types.push_back(parse_expression(tokens));
    }
    if (types.size() == 1 && types[0].kind == Expr::Kind::Ellipsis) return;
    // The type of `self` may be left out.
    if (types.size() != def.parameters.size() && types.size() + 1 != def.parameters.size()) {
      tokens.fail("the type comment doesn't give one type for each parameter");
    }
    const std::span<ParameterDecl> typed = std::span(def.parameters).last(types.size());
    for (size_t i = 0; i < types.size(); ++i) typed[i].annotation = std::move(types[i]);
  }

  void mark_if_ignored(std::optional<Expr>& annotation) const {
    if (!annotation) return;
    for (int line = annotation->line; line <= last_line(annotation->line, annotation->span); ++line) {
      if (!starts_with_ignore(tagged(line, "tscript:"))) continue;
      annotation =
          Expr{.kind = Expr::Kind::Inferred, .line = line, .operands = {*annotation}, .span = annotation->span};
      return;
    }
  }

  const TokenStream& tokens_;
};

}  // namespace

void apply_comments(std::vector<Stmt>& statements, const TokenStream& tokens) {
  CommentReader(tokens).visit(statements);
}

}  // namespace rush::scripting
