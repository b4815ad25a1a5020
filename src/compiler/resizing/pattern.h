// A pattern is a value with variables in it. It comes from the two values that one place in a program had in two
// conversions. Where they differ there is a variable, and the same two numbers always give the same variable.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "core/storage.h"
#include "rushlight/core/value.h"

namespace rush::compiler {

/// Thrown when two values have no pattern, or when a third doesn't fit theirs.
struct Mismatch {};

inline void require_match(bool matches) {
  if (!matches) throw Mismatch();
}

/// A variable, or else a fixed integer.
struct Term {
  bool is_fixed() const { return variable < 0; }

  int64_t value;
  int64_t variable = -1;
};

struct Pattern {
  Value like;  ///< The later of the two values.
  bool is_fixed = true;
  int64_t index = -1;          ///< A number's variable, or a tensor's place in the `PatternTable`.
  std::vector<Pattern> parts;  ///< The items of a tuple or a list, or the values of a dict.
};

struct StoragePattern {
  enum class Kind : uint8_t {
    Weight,
    Buffer,
    Literal,  ///< Any other storage with contents. All that had the same contents in both conversions count as one.
    Derived,
  };

  static Kind kind_of(const Storage& storage) {
    if (!storage.is_symbolic()) return storage.is_weight() ? Kind::Weight : Kind::Literal;
    return storage.derived_constant() != nullptr ? Kind::Derived : Kind::Buffer;
  }

  std::shared_ptr<Storage> like;
  Kind kind;
  bool is_fixed;
  Term size;
  std::vector<Pattern> args;  ///< Those of a derived constant that isn't fixed.
};

struct TensorPattern {
  Tensor like;
  int64_t storage;
  bool is_fixed;
  std::vector<Term> terms;  ///< The sizes, the strides, the offset, and the bytes that the elements take.
};

/// What a set of patterns share.
struct PatternTable {
  int64_t variable_count = 0;
  std::vector<StoragePattern> storages;
  std::vector<TensorPattern> tensors;
};

/// A size of 1 is broadcast and its stride means nothing, so what holds for it says little about other sizes.
constexpr int64_t kLeastVariableSize = 2;

/// What the variable of an int or a float holds.
int64_t bits_of(const Value& number);
int64_t element_bytes(const TensorType& type);
std::string_view literal_bytes(const Storage& literal);
bool are_alike_but_for_sizes(const TensorType& a, const TensorType& b);

}  // namespace rush::compiler
