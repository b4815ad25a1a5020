#include "program/source/parse_expression.h"

#include <algorithm>
#include <utility>

namespace rush::scripting {
namespace {

using Kind = Expr::Kind;

/// How tightly operators bind, loosest first.
enum Precedence {
  kNone,
  kOr,
  kAnd,
  kNot,
  kComparison,
  kBitOr,
  kBitXor,
  kBitAnd,
  kShift,
  kSum,
  kProduct,
  kSign,
  kPower
};

struct Infix {
  std::string_view text;
  Precedence precedence;
};

constexpr Infix kInfixes[] = {
    {"or", kOr},         {"and", kAnd},       {"<", kComparison},  {"<=", kComparison}, {">", kComparison},
    {">=", kComparison}, {"==", kComparison}, {"!=", kComparison}, {"in", kComparison}, {"is", kComparison},
    {"|", kBitOr},       {"^", kBitXor},      {"&", kBitAnd},      {"<<", kShift},      {">>", kShift},
    {"+", kSum},         {"-", kSum},         {"*", kProduct},     {"/", kProduct},     {"//", kProduct},
    {"%", kProduct},     {"@", kProduct},     {"**", kPower},
};

class ExpressionParser {
 public:
  explicit ExpressionParser(TokenStream& tokens) : tokens_(tokens) {}

  Expr expression() {
    if (tokens_.is_python()) {
      if (tokens_.at("lambda")) return lambda();
      if (tokens_.at("yield")) return skip_to_end("'yield'");
      if (tokens_.at("await")) return skip_to_end("'await'");
      if (tokens_.peek(1).is(":=")) return skip_to_end("an assignment expression (':=')");
    }
    return conditional();
  }

  Expr expressions() { return tuple_of(&ExpressionParser::item); }
  Expr loop_target() { return tuple_of(&ExpressionParser::target); }

 private:
  using Rule = Expr (ExpressionParser::*)();

  template <typename... Operands>
  Expr make(Kind kind, std::string_view text, Operands&&... operands) {
    Expr expr = {.kind = kind, .line = tokens_.peek().line, .text = text};
    expr.operands.reserve(sizeof...(operands));
    (add(expr, std::forward<Operands>(operands)), ...);
    return expr;
  }

  void add(Expr& parent, Expr&& operand) {
    parent.line = std::min(parent.line, operand.line);
    parent.height = std::max(parent.height, operand.height + 1);
    tokens_.check_nesting(parent.height);
    parent.operands.push_back(std::move(operand));
  }

  /// Gives `expr`, which has just been read, its place in the source.
  void locate(Expr& expr, const Token& first) const {
    expr.line = first.line;
    expr.span = tokens_.since(first);
  }

  Expr from(const Token& first, Expr&& expr) const {
    locate(expr, first);
    return std::move(expr);
  }

  /// Passes over an unsupported expression, which is an error only if it is compiled.
  Expr skip_to_end(std::string_view name, std::string_view ends = ",:)]}") {
    const Token& first = tokens_.next();
    for (int depth = 0; !tokens_.peek().text.empty(); tokens_.next()) {
      const std::string_view text = tokens_.peek().text;
      if (text.size() > 1) continue;
      if (depth == 0 && ends.find(text) != ends.npos) break;
      depth += (text == "(" || text == "[" || text == "{") - (text == ")" || text == "]" || text == "}");
    }
    return from(first, make(Kind::Unsupported, name));
  }

  Expr conditional() {
    const Token& first = tokens_.peek();
    Expr value = operation(kOr);
    if (tokens_.accept("if")) {
      const TokenStream::Level level(tokens_);
      Expr condition = operation(kOr);
      tokens_.expect("else");
      value = from(first, make(Kind::Conditional, {}, std::move(value), std::move(condition), expression()));
    }
    return value;
  }

  Expr lambda() {
    const TokenStream::Level level(tokens_);
    const Token& first = tokens_.peek();
    Expr whole = skip_to_end("'lambda'", ":");
    tokens_.expect(":");
    expression();
    return from(first, std::move(whole));
  }

  Expr literal(Value value) { return {.kind = Kind::Literal, .line = tokens_.peek().line, .value = std::move(value)}; }

  bool at_end_of_items() const {
    const Token& next = tokens_.peek();
    return next.text.empty() || next.is(")") || next.is("]") || next.is("}") || next.is("=") || next.is(":") ||
           next.is(";") || next.is("in");
  }

  /// Adds further items to `whole` for as long as commas follow. The last may have none after it.
  void add_rest(Expr& whole, Rule rule) {
    while (tokens_.accept(",") && (!at_end_of_items() || (rule == &ExpressionParser::index && tokens_.at(":")))) {
      add(whole, (this->*rule)());
    }
  }

  Expr rest_of(Expr whole, Rule rule) {
    add_rest(whole, rule);
    return whole;
  }

  Expr tuple_of(Rule rule) {
    const Token& first = tokens_.peek();
    Expr head = (this->*rule)();
    if (tokens_.at(",")) head = from(first, rest_of(make(Kind::Tuple, {}, std::move(head)), rule));
    return head;
  }

  Expr item() {
    const Token& first = tokens_.peek();
    return tokens_.accept("*") ? from(first, make(Kind::Starred, {}, operation(kOr))) : expression();
  }

  Expr target() {
    const Token& first = tokens_.peek();
    return tokens_.accept("*") ? from(first, make(Kind::Starred, {}, operation(kBitOr))) : operation(kBitOr);
  }

  Expr argument() {
    if (tokens_.is_python() && tokens_.at("**")) return skip_to_end("unpacking with '**'");
    if (!tokens_.at(Token::Kind::Name) || !tokens_.peek(1).is("=")) return item();
    const Token& name = tokens_.next();
    tokens_.next();
    return from(name, make(Kind::Keyword, name.text, expression()));
  }

  Expr index() {
    const auto bound = [&] { return at_end_of_items() || tokens_.at(",") ? literal({}) : expression(); };
    Expr start = tokens_.at(":") ? literal({}) : expression();
    if (!tokens_.accept(":")) return start;
    Expr stop = bound();
    return make(Kind::Slice, {}, std::move(start), std::move(stop), tokens_.accept(":") ? bound() : literal({}));
  }

  Infix next_infix() const {
    if (tokens_.at(",") || (at_end_of_items() && !tokens_.at("in"))) return {};
    if (tokens_.at("not") && tokens_.peek(1).is("in")) return {"not in", kComparison};
    if (tokens_.at("is") && tokens_.peek(1).is("not")) return {"is not", kComparison};
    const auto* found = std::ranges::find(kInfixes, tokens_.peek().text, &Infix::text);
    return found == std::end(kInfixes) ? Infix{} : *found;
  }

  /// An expression whose operators all bind at least as tightly as `loosest`.
  Expr operation(int loosest) {
    const TokenStream::Level level(tokens_);
    const Token& first = tokens_.peek();
    Expr left = prefixed();
    locate(left, first);
    bool compared = false;
    for (Infix infix; (infix = next_infix()).precedence >= loosest;) {
      tokens_.next();
      if (infix.text == "not in" || infix.text == "is not") tokens_.next();
      const bool compares = infix.precedence == kComparison;
      if (std::exchange(compared, compares) && compares) left.kind = Kind::ChainLink;
      Expr right = operation(infix.precedence == kPower ? kSign : infix.precedence + 1);
      left =
          from(first, make(compares ? Kind::Comparison : Kind::Binary, infix.text, std::move(left), std::move(right)));
    }
    return left;
  }

  Expr prefixed() {
    if (tokens_.accept("not")) return make(Kind::Unary, "not", operation(kNot));
    if (!tokens_.at("-") && !tokens_.at("+") && !tokens_.at("~")) return with_trailers();
    const std::string_view sign = tokens_.next().text;
    if (sign == "-" && tokens_.at(Token::Kind::Number) && !tokens_.peek(1).is("**")) return number(/*negated=*/true);
    return make(Kind::Unary, sign, operation(kSign));
  }

  Expr with_trailers() {
    const Token& first = tokens_.peek();
    Expr expr = atom();
    while (true) {
      locate(expr, first);
      if (tokens_.accept(".")) {
        expr = make(Kind::Attribute, tokens_.expect_name(), std::move(expr));
      } else if (tokens_.accept("[")) {
        expr = make(Kind::Subscript, {}, std::move(expr), tuple_of(&ExpressionParser::index));
        tokens_.expect("]");
      } else if (tokens_.accept("(")) {
        expr = make(Kind::Call, {}, std::move(expr));
        if (!tokens_.at(")")) add(expr, maybe_comprehension(argument()));
        add_rest(expr, &ExpressionParser::argument);
        tokens_.expect(")");
      } else {
        break;
      }
    }
    return expr;
  }

  Expr closed_by(std::string_view bracket, Expr expr) {
    tokens_.expect(bracket);
    return expr;
  }

  Expr atom() {
    if (tokens_.at(Token::Kind::Number)) return number(/*negated=*/false);
    if (tokens_.at(Token::Kind::String)) return parse_strings(tokens_);
    if (tokens_.accept("None")) return literal({});
    if (tokens_.at("True") || tokens_.at("False")) return literal(tokens_.next().text == "True");
    if (tokens_.at(Token::Kind::Name)) return make(Kind::Name, tokens_.next().text);
    if (tokens_.accept("...")) return make(Kind::Ellipsis, {});
    if (tokens_.accept("(")) {
      return closed_by(")", tokens_.at(")") ? make(Kind::Tuple, {}) : maybe_comprehension(expressions()));
    }
    if (tokens_.accept("[")) return closed_by("]", list());
    if (tokens_.at("{")) return closed_by("}", dict());
    tokens_.fail_expecting("an expression");
  }

  Expr number(bool negated) {
    Expr expr = literal(number_value(tokens_.peek().text, negated));
    if (expr.value.is_none()) tokens_.fail_expecting("a number that fits in 64 bits");
    tokens_.next();
    return expr;
  }

  Expr list() {
    if (tokens_.at("]")) return make(Kind::List, {});
    Expr items = make(Kind::List, {}, item());
    return tokens_.at("for") ? comprehension(std::move(items)) : rest_of(std::move(items), &ExpressionParser::item);
  }

  Expr dict() {
    const Token& brace = tokens_.next();
    const auto unsupported = [&](std::string_view name) {
      tokens_.rewind(brace);
      return skip_to_end(name, "}");
    };
    Expr entries = make(Kind::Dict, {});
    while (!tokens_.at("}")) {
      if (tokens_.at("**")) return unsupported("unpacking with '**'");
      add(entries, item());
      if (entries.operands.size() == 1 && !tokens_.at(":")) return unsupported("a set");
      tokens_.expect(":");
      add(entries, expression());
      if (entries.operands.size() == 2 && tokens_.at("for")) return comprehension(std::move(entries));
      if (!tokens_.accept(",")) break;
    }
    return entries;
  }

  /// TorchScript reads a generator as a list.
  Expr maybe_comprehension(Expr first) {
    if (!tokens_.at("for")) return first;
    Expr whole = comprehension(make(Kind::List, {}, std::move(first)));
    whole.span = whole[0][0].span;
    return whole;
  }

  Expr comprehension(Expr pattern) {
    Expr whole = make(Kind::Comprehension, {}, std::move(pattern));
    while (tokens_.accept("for")) {
      Expr variable = loop_target();
      tokens_.expect("in");
      add(whole, make(Kind::For, {}, std::move(variable), operation(kOr)));
      while (tokens_.accept("if")) add(whole, operation(kOr));
    }
    return whole;
  }

  TokenStream& tokens_;
};

}  // namespace

Expr parse_expression(TokenStream& tokens) { return ExpressionParser(tokens).expression(); }
Expr parse_expressions(TokenStream& tokens) { return ExpressionParser(tokens).expressions(); }
Expr parse_loop_target(TokenStream& tokens) { return ExpressionParser(tokens).loop_target(); }

}  // namespace rush::scripting
