#include <algorithm>
#include <charconv>

#include "base/ascii.h"
#include "base/check.h"
#include "ops/dispatch/operator.h"

namespace rush::ops {
namespace {

using Kind = Type::Kind;

constexpr std::pair<std::string_view, std::string_view> kShorthands[] = {
    {"TensorOptions", "ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None"},
    {"Epilogue",
     "Tensor? bias=None, Tensor? scale=None, Tensor? residual=None, str activation='identity', float alpha=0, float "
     "beta=0"},
};

constexpr std::pair<std::string_view, Kind> kTypeNames[] = {
    {"Tensor", Kind::Tensor},
    {"int", Kind::Int},
    {"SymInt", Kind::Int},
    {"ScalarType", Kind::Int},
    {"MemoryFormat", Kind::Int},
    {"Layout", Kind::Int},
    {"float", Kind::Float},
    {"bool", Kind::Bool},
    {"SymBool", Kind::Bool},
    {"Scalar", Kind::Number},
    {"str", Kind::String},
    {"complex", Kind::Complex},
    {"Device", Kind::Device},
    {"NoneType", Kind::None},
    {"Generator", Kind::Any},
    {"Any", Kind::Any},
    {"t", Kind::Any},
};

std::string expand_shorthands(std::string_view schema) {
  std::string text(schema);
  for (const auto& [word, meaning] : kShorthands) {
    if (const size_t at = text.find(word); at != std::string::npos) text.replace(at, word.size(), meaning);
  }
  return text;
}

class SchemaParser {
 public:
  explicit SchemaParser(std::string_view text) : text_(text), rest_(text) {}

  void parse(Operator& op) {
    const std::string_view name = take_while([](char c) { return c != '('; });
    require(name.find("::") != std::string_view::npos, "a name such as 'my::op'");
    op.signature.name = name.substr(0, name.find('.'));
    expect("(");
    bool keyword_only = false;
    each_until(")", [&] {
      if (accept("*")) {
        keyword_only = true;
      } else if (accept("...")) {
        op.signature.variadic = true;
      } else {
        op.signature.parameters.push_back(parameter(keyword_only));
      }
    });
    expect("->");
    annotation_ = {};
    op.signature.result = type();
    op.is_view = !annotation_.empty() && !annotation_.ends_with('!');
    word();
    require(rest_.empty(), "the end");
  }

 private:
  Parameter parameter(bool keyword_only) {
    annotation_ = {};
    list_size_ = 0;
    Parameter result{.type = type(), .keyword_only = keyword_only};
    result.name = word();
    require(!result.name.empty(), "a parameter's name");
    result.written = annotation_.ends_with('!');
    result.list_size = list_size_;
    if (!accept("=")) return result;
    Value value = literal();
    if (value.is_number() && list_size_ > 0) value = std::vector<Value>(list_size_, value);
    result.default_value = std::move(value);
    return result;
  }

  Type type() {
    Type result = simple_type();
    while (true) {
      if (rest_.starts_with('(') && accept("(")) {
        annotation_ = take_while([](char c) { return c != ')'; });
        expect(")");
      } else if (accept("?")) {
        result = {Kind::Optional, {result}};
      } else if (accept("[")) {
        const std::string_view size = word();
        std::from_chars(size.data(), size.data() + size.size(), list_size_);
        expect("]");
        result = {Kind::List, {result}};
      } else {
        return accept("|") ? Type{Kind::Union, {result, type()}} : result;
      }
    }
  }

  Type simple_type() {
    Type compound{.kind = accept("Dict") ? Kind::Dict : Kind::Tuple};
    if (accept("(")) {
      each_until(")", [&] {
        compound.arguments.push_back(type());
        word();
      });
      require(compound.kind == Kind::Tuple || compound.arguments.size() == 2, "a key type and a value type");
      return compound.arguments.empty() ? Type{Kind::None} : compound;
    }
    if (rest_.starts_with("__torch__.")) {
      const std::string_view name = take_while([](char c) { return is_word_character(c) || c == '.'; });
      return {.kind = Kind::Class, .names = std::make_shared<TupleNames>(TupleNames{std::string(name)})};
    }
    const std::string_view name = word();
    const auto* known =
        std::find_if(std::begin(kTypeNames), std::end(kTypeNames), [&](auto& e) { return e.first == name; });
    require(known != std::end(kTypeNames), "a type");
    return {known->second};
  }

  Value literal() {
    if (accept("[")) {
      std::vector<Value> items;
      each_until("]", [&] { items.push_back(literal()); });
      return List(std::move(items));
    }
    for (const std::string_view quote : {"\"", "'"}) {
      if (!accept(quote)) continue;
      const std::string_view text = take_while([&](char c) { return c != quote[0]; });
      expect(quote);
      return text;
    }
    if (accept("None")) return {};
    if (accept("True")) return true;
    if (accept("False")) return false;
    const std::string_view digits = take_while([](char c) { return c != ',' && c != ')' && c != ']'; });
    const char* end = digits.data() + digits.size();
    if (int64_t whole = 0; !digits.empty() && std::from_chars(digits.data(), end, whole).ptr == end) return whole;
    double real = 0;
    require(!digits.empty() && std::from_chars(digits.data(), end, real).ptr == end, "a default value");
    return real;
  }

  template <typename Parse>
  void each_until(std::string_view closer, const Parse& parse_one) {
    if (accept(closer)) return;
    do {
      parse_one();
    } while (accept(","));
    expect(closer);
  }

  template <typename Predicate>
  std::string_view take_while(Predicate wanted) {
    const std::string_view taken(rest_.begin(), std::find_if_not(rest_.begin(), rest_.end(), wanted));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_spaces() { take_while(is_space); }

  std::string_view word() {
    skip_spaces();
    return take_while(is_word_character);
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) { require(accept(token), token); }

  void require(bool holds, std::string_view wanted) const {
    check(holds, "the schema \"{}\" is malformed: expected {} before \"{}\"", text_, wanted, rest_);
  }

  std::string_view text_;
  std::string_view rest_;
  std::string_view annotation_;  // The latest alias annotation, such as "a!".
  int list_size_ = 0;            // The latest fixed list size.
};

}  // namespace

Operator parse_schema(std::string_view schema) {
  Operator op{.schema = expand_shorthands(schema)};
  SchemaParser(op.schema).parse(op);
  return op;
}

}  // namespace rush::ops
