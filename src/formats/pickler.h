#pragma once

#include <string>
#include <vector>

#include "rushlight/core/type.h"

namespace rush::io {

/// What a TorchScript archive's pickles need from its code.
class PickledClasses {
 public:
  struct Description {
    std::string class_name;
    Value state;
    /// That of the state. For a dict of attributes it is a Tuple of theirs, in order.
    Type type;
  };

  virtual Description describe(const Value& object) = 0;
  /// The type as the archive's code spells it.
  virtual std::string annotation(const Type& type) = 0;

 protected:
  ~PickledClasses() = default;
};

struct Pickle {
  std::string bytes;
  /// A vector over each whole storage that it refers to. A storage's key is its position here.
  std::vector<Tensor> storages;
};

/// Pickles a value as PyTorch does, in protocol 2. What is one tensor, storage or container stays one. With `classes`,
/// objects are allowed and containers are tagged with their types, as TorchScript needs them.
Pickle pickle(const Value& value, PickledClasses* classes = nullptr);

}  // namespace rush::io
