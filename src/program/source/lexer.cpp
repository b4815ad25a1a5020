#include "program/source/lexer.h"

#include <algorithm>
#include <utility>

#include "base/ascii.h"
#include "base/budget.h"
#include "base/check.h"

namespace rush::scripting {
namespace {

bool is_quote(char c) { return c == '"' || c == '\''; }
bool is_line_end(char c) { return c == '\n' || c == '\r'; }

bool is_among(char c, std::string_view characters) {
  return std::ranges::any_of(characters, [c](char other) { return other == c; });
}

/// Any byte outside ASCII counts as a letter.
bool is_name_part(char c) { return is_word_character(c) || (c & 0x80) != 0; }

class Lexer {
 public:
  Lexer(const Passage& passage, Comments& comments)
      : source_(passage.text),
        file_(passage.file),
        extent_(passage.extent),
        comments_(comments),
        line_(passage.first_line),
        open_brackets_(extent_ == Passage::Extent::Expression ? 1 : 0),
        most_tokens_(passage.is_within_limits ? SIZE_MAX : limits().graph_size) {}

  std::vector<Token> run() {
    constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
    if (source_.starts_with(kByteOrderMark)) at_ = kByteOrderMark.size();
    while (more() && !ended_) logical_line();
    set_indentation(columns_[0]);
    add(Token::Kind::End, at_);
    return std::move(tokens_);
  }

 private:
  bool more() const { return at_ < source_.size(); }
  char peek(size_t ahead = 0) const { return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0'; }
  void add(Token::Kind kind, size_t start) {
    if (tokens_.size() == most_tokens_) fail("the source is too long, past " + describe(&Limits::graph_size));
    tokens_.push_back({kind, line_, source_.substr(start, at_ - start)});
  }

  [[noreturn]] void fail(std::string_view problem) const {
    throw SyntaxError(file_, line_, problem, source_.substr(at_, 1));
  }

  void end_line() {
    if (more()) at_ += peek() == '\r' && peek(1) == '\n' ? 2 : 1;
    ++line_;
  }

  void skip_blanks_and_comment() {
    while (peek() == ' ' || peek() == '\t' || peek() == '\f') ++at_;
    if (peek() != '#') return;
    const size_t start = std::exchange(at_, std::min(source_.find_first_of("\r\n", at_), source_.size()));
    comments_.emplace(line_, source_.substr(start, at_ - start));
  }

  void logical_line() {
    int64_t column = 0;
    for (; peek() == ' ' || peek() == '\t'; ++at_) column += peek() == '\t' ? 8 - column % 8 : 1;
    skip_blanks_and_comment();
    if (!more() || is_line_end(peek())) return end_line();
    if (tokens_.empty() && extent_ != Passage::Extent::File) columns_ = {column};
    if (extent_ == Passage::Extent::Definition && column <= columns_[0]) {
      ended_ = std::exchange(past_decorators_, peek() != '@');
      if (ended_) return;
    }
    set_indentation(column);

    for (; more() && (open_brackets_ > 0 || !is_line_end(peek())); skip_blanks_and_comment()) {
      if (peek() == '\\' && is_line_end(peek(1))) ++at_;
      is_line_end(peek()) ? end_line() : token();
    }
    add(Token::Kind::Newline, at_);
    end_line();
  }

  void set_indentation(int64_t column) {
    if (column > columns_.back()) {
      columns_.push_back(column);
      add(Token::Kind::Indent, at_);
    }
    for (; column < columns_.back(); columns_.pop_back()) add(Token::Kind::Dedent, at_);
    if (column != columns_.back()) fail("the indentation matches no outer block");
  }

  bool at_string() const {
    const auto is_prefix = [](char c) { return is_among(c, "rRfFbBuU"); };
    return is_quote(peek()) || (is_quote(peek(is_prefix(peek(1)) ? 2 : 1)) && is_prefix(peek()));
  }

  void token() {
    const size_t start = at_;
    const char first = peek();
    if (at_string()) {
      string();
      add(Token::Kind::String, start);
    } else if (is_digit(first) || (first == '.' && is_digit(peek(1)))) {
      number();
      add(Token::Kind::Number, start);
    } else if (is_name_part(first)) {
      while (is_name_part(peek())) ++at_;
      add(Token::Kind::Name, start);
    } else {
      symbol();
      add(Token::Kind::Symbol, start);
    }
  }

  void string() {
    const size_t start = at_;
    while (!is_quote(peek())) ++at_;
    const int first_line = line_;
    const std::string_view quote = source_.substr(at_, peek(1) == peek() && peek(2) == peek() ? 3 : 1);
    for (at_ += quote.size(); !source_.substr(at_).starts_with(quote);) {
      const bool escaped = peek() == '\\';
      if (escaped) ++at_;
      const bool breaks = is_line_end(peek());
      if (!more() || (breaks && !escaped && quote.size() == 1)) {
        throw SyntaxError(file_, first_line, "a string is never closed", source_.substr(start, 1));
      }
      breaks ? end_line() : void(++at_);
    }
    at_ += quote.size();
  }

  void number() {
    const bool hexadecimal = peek(1) == 'x' || peek(1) == 'X';
    while (is_name_part(peek()) || peek() == '.') {
      const bool exponent = !hexadecimal && (peek() == 'e' || peek() == 'E');
      at_ += exponent && (peek(1) == '+' || peek(1) == '-') ? 2 : 1;
    }
  }

  void symbol() {
    const char first = peek();
    if (is_among(first, "([{")) {
      ++open_brackets_;
    } else if (is_among(first, ")]}")) {
      --open_brackets_;
    } else if (is_among(first, "+-*/%@&|^<>=!")) {
      if ((is_among(first, "*/<>") && peek(1) == first) || (first == '-' && peek(1) == '>')) ++at_;
      if (peek(1) == '=') ++at_;
    } else if (source_.substr(at_).starts_with("...")) {
      at_ += 2;
    } else if (first == ':' && peek(1) == '=') {
      ++at_;
    } else if (!is_among(first, ".,:;~")) {
      fail(fmt::format("the byte 0x{:02x} has no meaning here", static_cast<unsigned char>(first)));
    }
    ++at_;
  }

  std::string_view source_;
  std::string_view file_;
  Passage::Extent extent_;
  Comments& comments_;
  size_t at_ = 0;
  int line_;
  int64_t open_brackets_;
  bool past_decorators_ = false;
  bool ended_ = false;
  std::vector<int64_t> columns_ = {0};
  std::vector<Token> tokens_;
  size_t most_tokens_;
};

}  // namespace

std::vector<Token> tokenize(const Passage& passage, Comments& comments) { return Lexer(passage, comments).run(); }

SyntaxError::SyntaxError(std::string_view file, int line, std::string_view problem, std::string_view span)
    : FileError(fmt::format("{} ({}:{})", problem, file, line)), problem(problem), span(span) {}

}  // namespace rush::scripting
