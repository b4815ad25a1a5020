#include "script/parse_expression.h"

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
    Expr value = operation(kOr);
    if (!tokens_.accept("if")) return value;
    const TokenStream::Level level(tokens_);
    Expr condition = operation(kOr);
    tokens_.expect("else");
    return make(Kind::Conditional, {}, std::move(value), std::move(condition), expression());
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

  void add(Expr& parent, Expr operand) {
    parent.line = std::min(parent.line, operand.line);
    parent.height = std::max(parent.height, operand.height + 1);
    tokens_.check_nesting(parent.height);
    parent.operands.push_back(std::move(operand));
  }

  Expr literal(Value value) { return {.kind = Kind::Literal, .line = tokens_.peek().line, .value = std::move(value)}; }

  bool at_end_of_items() const {
    const std::string_view text = tokens_.peek().text;
    return text.empty() || text == "in" || (text.size() == 1 && std::string_view(")]}=:;").find(text) != text.npos);
  }

  /// Adds further items to `whole` for as long as commas follow. The last may have none after it.
  Expr rest_of(Expr whole, Rule rule) {
    while (tokens_.accept(",") && (!at_end_of_items() || (rule == &ExpressionParser::index && tokens_.at(":")))) {
      add(whole, (this->*rule)());
    }
    return whole;
  }

  Expr tuple_of(Rule rule) {
    Expr first = (this->*rule)();
    return tokens_.at(",") ? rest_of(make(Kind::Tuple, {}, std::move(first)), rule) : std::move(first);
  }

  Expr item() { return tokens_.accept("*") ? make(Kind::Starred, {}, operation(kBitOr)) : expression(); }
  Expr target() { return tokens_.at("*") ? item() : operation(kBitOr); }

  Expr argument() {
    if (!tokens_.at(Token::Kind::Name) || tokens_.peek(1).text != "=") return item();
    const std::string_view name = tokens_.next().text;
    tokens_.next();
    return make(Kind::Keyword, name, expression());
  }

  Expr index() {
    const auto bound = [&] { return at_end_of_items() || tokens_.at(",") ? literal({}) : expression(); };
    Expr start = tokens_.at(":") ? literal({}) : expression();
    if (!tokens_.accept(":")) return start;
    Expr stop = bound();
    return make(Kind::Slice, {}, std::move(start), std::move(stop), tokens_.accept(":") ? bound() : literal({}));
  }

  Infix next_infix() const {
    const std::string_view text = tokens_.peek().text;
    if (at_end_of_items() && text != "in") return {};
    if (text == "not" && tokens_.peek(1).text == "in") return {"not in", kComparison};
    if (text == "is" && tokens_.peek(1).text == "not") return {"is not", kComparison};
    const auto* found = std::ranges::find(kInfixes, text, &Infix::text);
    return found == std::end(kInfixes) ? Infix{} : *found;
  }

  /// An expression whose operators all bind at least as tightly as `loosest`.
  Expr operation(int loosest) {
    const TokenStream::Level level(tokens_);
    Expr left = prefixed();
    bool compared = false;
    for (Infix infix; (infix = next_infix()).precedence >= loosest;) {
      tokens_.next();
      if (infix.text == "not in" || infix.text == "is not") tokens_.next();
      const bool compares = infix.precedence == kComparison;
      if (std::exchange(compared, compares) && compares) left.kind = Kind::ChainLink;
      Expr right = operation(infix.precedence == kPower ? kSign : infix.precedence + 1);
      left = make(compares ? Kind::Comparison : Kind::Binary, infix.text, std::move(left), std::move(right));
    }
    return left;
  }

  Expr prefixed() {
    if (tokens_.accept("not")) return make(Kind::Unary, "not", operation(kNot));
    if (!tokens_.at("-") && !tokens_.at("+") && !tokens_.at("~")) return with_trailers(atom());
    const std::string_view sign = tokens_.next().text;
    if (sign == "-" && tokens_.at(Token::Kind::Number) && tokens_.peek(1).text != "**") return number(/*negated=*/true);
    return make(Kind::Unary, sign, operation(kSign));
  }

  Expr with_trailers(Expr expr) {
    while (true) {
      if (tokens_.accept(".")) {
        expr = make(Kind::Attribute, tokens_.expect_name(), std::move(expr));
      } else if (tokens_.accept("[")) {
        expr = closed_by("]", make(Kind::Subscript, {}, std::move(expr), tuple_of(&ExpressionParser::index)));
      } else if (tokens_.accept("(")) {
        expr = make(Kind::Call, {}, std::move(expr));
        if (!tokens_.at(")")) add(expr, maybe_comprehension(argument()));
        expr = closed_by(")", rest_of(std::move(expr), &ExpressionParser::argument));
      } else {
        return expr;
      }
    }
  }

  Expr closed_by(std::string_view bracket, Expr expr) {
    tokens_.expect(bracket);
    return expr;
  }

  Expr atom() {
    if (tokens_.at(Token::Kind::Number)) return number(/*negated=*/false);
    if (tokens_.at(Token::Kind::String)) return strings();
    if (tokens_.accept("None")) return literal({});
    if (tokens_.at("True") || tokens_.at("False")) return literal(tokens_.next().text == "True");
    if (tokens_.at(Token::Kind::Name)) return make(Kind::Name, tokens_.next().text);
    if (tokens_.accept("...")) return make(Kind::Ellipsis, {});
    if (tokens_.accept("(")) {
      return closed_by(")", tokens_.at(")") ? make(Kind::Tuple, {}) : maybe_comprehension(expressions()));
    }
    if (tokens_.accept("[")) return closed_by("]", list());
    if (tokens_.accept("{")) return closed_by("}", dict());
    tokens_.fail_expecting("an expression");
  }

  Expr number(bool negated) {
    Expr expr = literal(number_value(tokens_.peek().text, negated));
    if (expr.value.is_none()) tokens_.fail_expecting("a number that fits in 64 bits");
    tokens_.next();
    return expr;
  }

  Expr strings() {
    std::string text;
    for (; tokens_.at(Token::Kind::String); tokens_.next()) {
      const Value part = string_value(tokens_.peek().text);
      if (part.is_none()) tokens_.fail("a string has a malformed escape");
      text += part.string();
    }
    return literal(std::move(text));
  }

  Expr list() {
    if (tokens_.at("]")) return make(Kind::List, {});
    Expr items = make(Kind::List, {}, item());
    return tokens_.at("for") ? comprehension(std::move(items)) : rest_of(std::move(items), &ExpressionParser::item);
  }

  Expr dict() {
    Expr entries = make(Kind::Dict, {});
    while (!tokens_.at("}")) {
      add(entries, expression());
      tokens_.expect(":");
      add(entries, expression());
      if (entries.operands.size() == 2 && tokens_.at("for")) return comprehension(std::move(entries));
      if (!tokens_.accept(",")) break;
    }
    return entries;
  }

  /// TorchScript reads a generator as a list.
  Expr maybe_comprehension(Expr first) {
    return tokens_.at("for") ? comprehension(make(Kind::List, {}, std::move(first))) : std::move(first);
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

std::string dotted_name(const Expr& expr) {
  if (expr.kind == Kind::Name) return std::string(expr.text);
  if (expr.kind != Kind::Attribute) return "";
  std::string name = dotted_name(expr[0]);
  if (!name.empty()) name.append(".").append(expr.text);
  return name;
}

}  // namespace rush::scripting
