#pragma once

#include <optional>

#include "compiler/constants/pool.h"
#include "compiler/resizing/pattern.h"

namespace rush::compiler {

/// The values of a table's variables, and the tensors that its patterns stand for, at one set of sizes. Every method
/// throws `Mismatch` if a variable would get two values, or is needed before it has one.
class Bindings {
 public:
  Bindings(const PatternTable& table, ConstantPool& pool)
      : table_(table),
        pool_(pool),
        variables_(table.variable_count),
        storages_(table.storages.size()),
        tensors_(table.tensors.size()) {}

  /// Binds the pattern's variables to what the value has in their places.
  void match(const Pattern& pattern, const Value& value);
  void match(std::span<const Pattern> patterns, ops::Args values);
  /// The same for a tensor that would span a new storage.
  void match_type(const Pattern& pattern, const TensorType& type);

  /// The value that the pattern stands for. A fixed one is shared with the pattern, and must not be changed.
  Value instantiate(const Pattern& pattern);
  std::vector<Value> instantiate(std::span<const Pattern> patterns);
  /// The same, but its lists and dicts are new.
  Value instantiate_anew(const Pattern& pattern);
  const Tensor& tensor(int64_t place);
  const std::shared_ptr<Storage>& storage(int64_t place);

 private:
  int64_t value_of(const Term& term) const;
  void bind(const Term& term, int64_t value);
  void bind_layout(const TensorPattern& pattern, const TensorType& type, int64_t offset);
  void match_storage(int64_t place, const std::shared_ptr<Storage>& given);

  const PatternTable& table_;
  ConstantPool& pool_;
  RecycledVector<std::optional<int64_t>> variables_;
  RecycledVector<std::shared_ptr<Storage>> storages_;
  RecycledVector<Tensor> tensors_;
};

}  // namespace rush::compiler
