#pragma once

#include <memory>
#include <string>
#include <vector>

#include "rushlight/core/signature.h"

namespace rush {

/// An operator that takes its arguments as PyTorch's Python functions do, for language bindings. A list of sizes may be
/// spread, as in `x.view(2, 3)`, a tensor of one element serves as a number, and `input`, `axis` and `keepdims` stand
/// for `self`, `dim` and `keepdim`.
class PythonOperator {
 public:
  /// `name` is such as "aten::view", and `schemas` are its overloads among `operator_schemas()`.
  PythonOperator(std::string name, const std::vector<std::string>& schemas);

  /// Puts the arguments as the schema has them, and passes them to `call_operator`.
  Value operator()(const Arguments& arguments) const;

 private:
  struct Overloads;

  std::string name_;
  std::shared_ptr<const Overloads> overloads_;
};

}  // namespace rush
