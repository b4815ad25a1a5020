#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rushlight/core/value.h"

// The syntax of Python, as far as TorchScript takes it. A tree points into its source, which must outlive it.

namespace rush::scripting {

struct Expr {
  enum class Kind : uint8_t {
    Name,         ///< `text`.
    Literal,      ///< `value`: None, a bool, a number or a string.
    Ellipsis,     ///< `...`
    Attribute,    ///< `[0].text`
    Subscript,    ///< `[0][[1]]`. Several indices make one Tuple.
    Slice,        ///< `[0]:[1]:[2]`, with the literal None for a part that is left out.
    Call,         ///< `[0]([1], ...)`
    Keyword,      ///< `text=[0]`, in a call.
    Starred,      ///< `*[0]`
    Tuple,        ///< Of its operands.
    List,         ///< Of its operands.
    Dict,         ///< Of its operands, which are keys and values in turn.
    Unary,        ///< `text [0]`
    Binary,       ///< `[0] text [1]`, with `and` and `or`.
    Comparison,   ///< `[0] text [1]`. In a chain, [0] is a ChainLink.
    ChainLink,    ///< A comparison whose right side is also the left side of the next.
    Conditional,  ///< `[0] if [1] else [2]`
    /// `[0]` is a List or a Dict with one item. Each further operand is a For, or a condition.
    Comprehension,
    For,          ///< `for [0] in [1]`, in a comprehension.
    Formatted,    ///< An f-string, of Literals and Fields.
    Field,        ///< `{[0]text}`, where `text` is any conversion and format.
    Inferred,     ///< The annotation `[0]`, on a line that a comment tells the compiler to ignore.
    Unsupported,  ///< Python that TorchScript lacks, which `text` names.
  };

  Kind kind;
  int line = 0;
  int height = 0;  ///< Of its tree, which the parser bounds so that anything may recurse over it.
  std::string_view text;
  Value value;
  std::vector<Expr> operands;
  std::string_view span;  ///< All of its source.

  const Expr& operator[](size_t operand) const { return operands[operand]; }
  /// The operands of a tuple. Anything else is its own only item.
  std::span<const Expr> items() const { return kind == Kind::Tuple ? std::span(operands) : std::span(this, 1); }
  bool is_name(std::string_view name) const { return kind == Kind::Name && text == name; }
};

struct ParameterDecl {
  std::string_view name;
  std::optional<Expr> annotation;
  std::optional<Expr> default_value;
  bool keyword_only = false;
  int stars = 0;  ///< 1 for `*args` and 2 for `**kwargs`.
  int line = 0;
};

struct Stmt {
  enum class Kind : uint8_t {
    Expression,  ///< `value`
    Assign,      ///< `targets = value`, or `target: annotation`, with a value or without.
    Augment,     ///< `target name value`, where `name` is such as "+=".
    Delete,      ///< `del targets`
    Return,      ///< `return value`, which is optional.
    Raise,       ///< `raise value`, which is optional.
    Assert,      ///< `assert value`, with any message in `extras`.
    Pass,
    Break,
    Continue,
    Import,       ///< Either form. Each of `extras` is a Keyword that binds a name to the dotted name in its `value`.
    If,           ///< `if value: body else: otherwise`
    While,        ///< `while value: body`
    For,          ///< `for target in value: body`
    With,         ///< `with value as target: body`, whose target is optional. Several managers nest.
    Def,          ///< `def name(parameters) -> annotation: body`
    Class,        ///< `class name(extras): body`
    Unsupported,  ///< Python that TorchScript lacks, which `name` names.
  };

  Kind kind;
  int line = 0;
  std::string_view name;
  std::vector<Expr> targets;
  std::optional<Expr> value;
  std::optional<Expr> annotation;
  std::vector<Expr> extras;
  std::vector<Expr> decorators;
  std::vector<ParameterDecl> parameters;
  std::vector<Stmt> body;
  std::vector<Stmt> otherwise;
  std::string_view span;  ///< All of a simple statement, and the first word of another.

  /// The text of the body of a `def` or a `class`, from its colon on. It may end in blank lines and comments.
  std::string_view body_text;
  int body_line = 0;
};

/// The statements of a file in an archive. Throws a SyntaxError.
std::vector<Stmt> parse(std::string_view source, std::string_view file);

/// The same, but the bodies of functions are only checked, and left out. A tree takes about 25 times the memory of its
/// source, and is needed only while its function's graph is being made.
std::vector<Stmt> parse_outline(std::string_view source, std::string_view file);
/// The body of a `def` in an outline.
std::vector<Stmt> parse_body(const Stmt& def, std::string_view file);

/// The statements of a file that a person wrote, with `# type:` and `# tscript: ignore` comments applied to their
/// annotations. Given a `definition_line`, it reads only the `def` or the `class` that begins there.
std::vector<Stmt> parse_python(std::string_view source, std::string_view file, int definition_line = 0);

/// "a.b.c" for a chain of attributes on a name, and "" for any other expression.
std::string dotted_name(const Expr& expr);

using Names = std::set<std::string_view>;

/// The variables that a statement or its blocks may assign.
Names assigned_names(const Stmt& stmt);

}  // namespace rush::scripting
