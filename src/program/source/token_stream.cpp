#include "program/source/token_stream.h"

#include <fmt/format.h>

#include "base/budget.h"
#include "base/watchdog.h"

namespace rush::scripting {
namespace {

std::string describe(const Token& token) {
  switch (token.kind) {
    case Token::Kind::Newline:
      return "the end of the line";
    case Token::Kind::Indent:
      return "an indented line";
    case Token::Kind::Dedent:
      return "the end of the block";
    case Token::Kind::End:
      return "the end of the file";
    default:
      return fmt::format("'{}'", token.text.substr(0, 40));
  }
}

}  // namespace

TokenStream::Level::Level(TokenStream& tokens) : tokens_(tokens) { tokens.check_nesting(++tokens.depth_); }

TokenStream::TokenStream(const TokenStream& outer, std::string_view text, int line)
    : TokenStream(Passage{text, outer.passage_.file, outer.dialect(), Passage::Extent::Expression, line}) {
  depth_ = outer.depth_;
}

std::string_view TokenStream::since(const Token& first) const {
  const std::string_view last = tokens_[std::min(at_, tokens_.size()) - 1].text;
  return {first.text.data(), last.data() + last.size()};
}

const Token& TokenStream::next() {
  const Token& token = peek();
  ++at_;
  return token;
}

void TokenStream::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(fmt::format("'{}'", text));
}

std::string_view TokenStream::expect_name() {
  if (!at(Token::Kind::Name)) fail_expecting("a name");
  return next().text;
}

void TokenStream::check_nesting(int depth) const {
  if (!passage_.is_within_limits && depth > limits().nesting)
    fail("the source is nested too deeply, past " + rush::describe(&Limits::nesting));
  check_stack();
}

void TokenStream::fail(std::string_view problem) const {
  throw SyntaxError(passage_.file, peek().line, problem, peek().text);
}

void TokenStream::fail_expecting(std::string_view wanted) const {
  fail(fmt::format("expected {}, but found {}", wanted, describe(peek())));
}

}  // namespace rush::scripting
