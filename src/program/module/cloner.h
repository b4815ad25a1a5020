#pragma once

#include <memory>
#include <unordered_map>
#include <utility>

#include "rushlight/module/module.h"

namespace rush::nn {

/// Copies all that a value leads to, and each thing once.
class Cloner {
 public:
  enum class Parameters : uint8_t { Copied, Shared };

  explicit Cloner(Parameters parameters) : parameters_(parameters) {}

  Value clone(const Value& value);
  /// Takes `copy` for the copy of `original`.
  Value remember(const Value& original, Value copy);

 private:
  Tensor clone_tensor(const Tensor& tensor);
  Value clone_object(const Value& value);
  Value clone_container(const Value& value);

  Parameters parameters_;
  // The originals are held so that their addresses aren't used again.
  std::unordered_map<const void*, std::pair<Value, Value>> copies_;
  std::unordered_map<const Storage*, std::shared_ptr<Storage>> storages_;
  int depth_ = 0;
};

}  // namespace rush::nn
