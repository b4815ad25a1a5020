#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "frontend/python/compile.h"
#include "frontend/python/type_rules.h"
#include "program/source/ast.h"

namespace rush::scripting::staged {

struct Series;

/// What an expression stands for while its function is being compiled.
struct StagedValue {
  enum class Form : uint8_t {
    Value,     ///< It exists at run time, as `code`. No other form does.
    Entity,    ///< A function, a class or a namespace.
    Method,    ///< The method `text` of `items[0]`. It is `entity` unless it is built in.
    Super,     ///< `items[0]`, seen as its bases that follow the class `entity`.
    Series,    ///< Something to loop over.
    Choice,    ///< The one among the modules in `series` that the key `items[0]` picks, or its method `text`.
    Slice,     ///< `slice(items[0], items[1], items[2])`.
    Unlisted,  ///< `items[0].tolist()`, whose type has to come from where it is used.
    Missing,   ///< A variable that can't be used, for the reason in `text`.
  };

  Form form = Form::Value;
  Type type;
  std::string code;               ///< A name, a literal or a tuple of those, so it may be repeated.
  std::optional<Value> constant;  ///< Of an immutable type.
  /// The items of a tuple, if they are known apart. Also those of a display that nothing else refers to yet.
  std::vector<StagedValue> items;
  bool has_items = false;
  bool is_fresh = false;  ///< Nothing else refers to this list, so a copy would serve as well.
  bool is_dtype = false;  ///< This int is known to stand for a dtype.

  const Entity* entity = nullptr;
  std::string text;  ///< For a module, its path.
  std::shared_ptr<const Series> series;

  const Attribute* attribute = nullptr;            ///< It was read from this.
  const Expr* empty_display = nullptr;             ///< It was made by this `[]` or `{}`, whose type is a guess.
  std::shared_ptr<const StagedValue> unrefined;    ///< What a test narrowed to this.
  std::shared_ptr<const TupleNames> result_names;  ///< Those of an operator's results.

  bool is_value() const { return form == Form::Value; }
  bool is(Type::Kind kind) const { return is_value() && type.kind == kind; }
  bool is_number() const { return is_value() && is_numeric(type); }
  bool is_known(bool flag) const { return constant && constant->is_bool() && constant->to_bool() == flag; }
};

using StagedValues = std::vector<StagedValue>;

/// Items to loop over, whose code is generated when they are asked for.
struct Series {
  StagedValue length;
  std::function<StagedValue(const StagedValue& index)> item;
  /// If set, the items may differ in type. The index must then be a constant below this, so loops are unrolled.
  std::optional<int64_t> unrolled;
  std::vector<Value> keys;     ///< For a Choice.
  bool is_sequential = false;  ///< Calling it calls each item in turn.
};

/// The arguments of a call, of which the last are passed by name.
struct Call {
  StagedValues values;
  std::vector<std::string> keywords;
  std::vector<size_t> spread;  ///< The positions of starred lists, whose lengths are known only at run time.

  size_t positional_count() const { return values.size() - keywords.size(); }
  /// The same call with another first argument.
  Call after(StagedValue first) const;
};

/// For None, a number, a string or a device.
StagedValue constant(const Value& value);
StagedValue runtime(Type type, std::string code);
StagedValue of_entity(const Entity& entity);
StagedValue of_series(Series series);
StagedValue of_items(StagedValues items);
StagedValue missing(std::string reason);
/// A Series if any item has no value at run time.
StagedValue tuple_of(StagedValues items);

/// The arguments as source, with commas between.
std::string spell(const StagedValues& operands, const std::vector<std::string>& keywords = {});
/// For messages: its type, or what else it is.
std::string describe(const StagedValue& operand);

/// Throws a Fault that also tells where the types of any attributes among the culprits come from.
[[noreturn]] void reject(std::string message, const StagedValues& culprits = {});

}  // namespace rush::scripting::staged
