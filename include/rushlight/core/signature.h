#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rushlight/base/recycling.h"
#include "rushlight/core/type.h"
#include "rushlight/core/value.h"

namespace rush {

/// A parameter of a method or an operator.
struct Parameter {
  std::string name;
  Type type;
  std::optional<Value> default_value;
  bool keyword_only = false;
  bool written = false;  ///< The operator changes this argument in place.
  int list_size = 0;     ///< If not 0, a single number may stand for a list of this many, as in `int[2] stride=1`.
};

/// What a method or an operator takes and returns.
struct Signature {
  std::string name;
  std::vector<Parameter> parameters;
  Type result;            ///< A tuple, for an operator with several results.
  bool variadic = false;  ///< Further positional arguments may follow the parameters.
};

/// The signature as Python writes it, such as "forward(x: Tensor, k: int = 3) -> Tensor".
std::string to_string(const Signature& signature);

/// An argument passed by name, as in `model(ids, kw("attention_mask", mask))`.
struct Keyword {
  std::string name;
  Value value;
};

inline Keyword kw(std::string name, Value value) { return {std::move(name), std::move(value)}; }

/// Values that live for one call.
using Values = RecycledVector<Value>;

/// The arguments of one call: the positional ones, then those passed by name.
class Arguments {
 public:
  Arguments() = default;
  explicit Arguments(const std::vector<Value>& positional) : values_(positional.begin(), positional.end()) {}

  /// Collects values and keywords, in order.
  template <typename... Args>
  static Arguments of(Args&&... args) {
    Arguments result;
    result.values_.reserve(sizeof...(args));
    (result.add(std::forward<Args>(args)), ...);
    return result;
  }

  /// Throws if a keyword came before.
  void add(Value value);
  void add(Keyword keyword);

  std::span<const Value> values() const { return values_; }
  std::vector<Value> to_vector() const { return {values_.begin(), values_.end()}; }
  /// The names of the last `keywords().size()` values.
  const std::vector<std::string>& keywords() const { return keywords_; }

 private:
  Values values_;
  std::vector<std::string> keywords_;
};

}  // namespace rush
