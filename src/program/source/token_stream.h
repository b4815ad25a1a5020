#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "program/source/lexer.h"

namespace rush::scripting {

/// A parser's place in a file's tokens.
class TokenStream {
 public:
  /// Counts one level of the parser's recursion for as long as it lives, and throws if there are too many.
  class Level {
   public:
    explicit Level(TokenStream& tokens);
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --tokens_.depth_; }

   private:
    TokenStream& tokens_;
  };

  explicit TokenStream(const Passage& passage) : passage_(passage), tokens_(tokenize(passage, comments_)) {}
  TokenStream(std::string_view source, std::string_view file) : TokenStream(Passage{source, file}) {}
  /// The tokens of an expression within a string or a comment of `outer`, which count towards its nesting.
  TokenStream(const TokenStream& outer, std::string_view text, int line);

  Dialect dialect() const { return passage_.dialect; }
  bool is_python() const { return dialect() == Dialect::Python; }
  const Comments& comments() const { return comments_; }

  /// The End token repeats for ever.
  [[gnu::always_inline]] const Token& peek(size_t ahead = 0) const {
    return tokens_[at_ + ahead < tokens_.size() ? at_ + ahead : tokens_.size() - 1];
  }
  const Token& next();
  /// Whether the next token is of that kind or text.
  template <typename Wanted>
  [[gnu::always_inline]] bool at(const Wanted& wanted) const {
    return peek().is(wanted);
  }

  /// Takes it if so.
  template <typename Wanted>
  [[gnu::always_inline]] bool accept(const Wanted& wanted) {
    const bool found = at(wanted);
    if (found) next();
    return found;
  }
  void expect(std::string_view text);
  std::string_view expect_name();

  /// The source from `first` to the last token taken.
  std::string_view since(const Token& first) const;
  void rewind(const Token& token) { at_ = &token - tokens_.data(); }

  void check_nesting(int depth) const;
  [[noreturn]] void fail(std::string_view problem) const;
  [[noreturn]] void fail_expecting(std::string_view wanted) const;

 private:
  Passage passage_;
  Comments comments_;
  std::vector<Token> tokens_;
  size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace rush::scripting
