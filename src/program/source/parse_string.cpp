#include <algorithm>
#include <string>
#include <utility>

#include "program/source/parse_expression.h"

namespace rush::scripting {
namespace {

/// Joins adjacent strings into runs of text and the fields between them.
class StringJoiner {
 public:
  explicit StringJoiner(TokenStream& tokens) : tokens_(tokens), whole_{Expr::Kind::Formatted, tokens.peek().line} {}

  Expr run() && {
    for (; tokens_.at(Token::Kind::String); tokens_.next()) {
      const StringParts parts(tokens_.peek().text);
      parts.formatted ? add_formatted(parts.body, parts.raw) : add_text(parts.body, parts.raw);
    }
    end_text();
    return whole_.operands.size() == 1 ? std::move(whole_.operands[0]) : std::move(whole_);
  }

 private:
  void add_text(std::string_view body, bool raw) {
    const Value part = string_value(body, raw, tokens_.dialect());
    if (part.is_none()) tokens_.fail("a string has a malformed escape");
    text_ += part.string();
  }

  void end_text() {
    whole_.operands.push_back({.kind = Expr::Kind::Literal, .line = whole_.line, .value = std::exchange(text_, {})});
  }

  void add_formatted(std::string_view rest, bool raw) {
    for (size_t at = 0; (at = rest.find_first_of("{}")) != rest.npos;) {
      const char brace = rest[at];
      add_text(rest.substr(0, at), raw);
      rest.remove_prefix(at + 1);
      if (rest.starts_with(brace)) {
        text_ += brace;
        rest.remove_prefix(1);
      } else {
        if (brace == '}') tokens_.fail("an f-string has a single '}'");
        rest.remove_prefix(add_field(rest) + 1);
      }
    }
    add_text(rest, raw);
  }

  /// Reads the field that `rest` begins with, and gives the position of its closing brace.
  size_t add_field(std::string_view rest) {
    size_t end_of_value = rest.npos;
    size_t at = 0;
    for (int depth = 0; at < rest.size() && (depth > 0 || rest[at] != '}'); ++at) {
      const char c = rest[at];
      const bool in_value = end_of_value == rest.npos;
      if (in_value && (c == '\'' || c == '"')) at = std::min(rest.find(c, at + 1), rest.size() - 1);
      depth += (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
      if (in_value && depth == 0 && (c == ':' || (c == '!' && !rest.substr(at).starts_with("!=")))) end_of_value = at;
    }
    if (at >= rest.size()) tokens_.fail("a field of an f-string is never closed");
    const std::string_view source = rest.substr(0, std::min(end_of_value, at));

    const TokenStream::Level level(tokens_);
    TokenStream field(tokens_, source, tokens_.peek().line);
    Expr value = parse_expressions(field);
    if (field.accept("=")) text_ += source;
    if (!field.at(Token::Kind::Newline)) field.fail_expecting("the end of the field");
    end_text();
    whole_.height = std::max(whole_.height, value.height + 2);
    whole_.operands.push_back({.kind = Expr::Kind::Field,
                               .line = value.line,
                               .text = rest.substr(source.size(), at - source.size()),
                               .operands = {std::move(value)},
                               .span = rest.substr(0, at)});
    return at;
  }

  TokenStream& tokens_;
  Expr whole_;
  std::string text_;
};

}  // namespace

Expr parse_strings(TokenStream& tokens) { return StringJoiner(tokens).run(); }

}  // namespace rush::scripting
