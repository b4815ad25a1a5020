#include "script/token_stream.h"

#include <fmt/core.h>

#include "io/bounds.h"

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
  if (depth > io::kMaxNesting) fail(fmt::format("the source is nested more than {} deep", io::kMaxNesting));
}

void TokenStream::fail_expecting(std::string_view wanted) const {
  fail(fmt::format("expected {}, but found {}", wanted, describe(peek())));
}

}  // namespace rush::scripting
