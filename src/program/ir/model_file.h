#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "program/ir/instance.h"

namespace rush::archive {

/// What a model file holds.
struct ModelFile {
  std::shared_ptr<const void> code;  ///< Owns the functions that the classes and the graphs point to.
  std::shared_ptr<ir::Instance> root;
  std::vector<Value> constants;  ///< What the code holds, apart from any module.
  std::map<std::string, std::string> extra_files;
  /// The inputs that one of the root's methods was traced or exported with. They are read only when asked for.
  /// A trace keeps only the shapes of its tensors, so their elements are zeros.
  std::function<std::optional<std::vector<Value>>(const std::string& method)> example_inputs;
};

/// Runs a function, with `self` first among the arguments. Loading needs that for `__setstate__`.
using Invoke = std::function<Value(const ir::Function& function, Values arguments)>;

}  // namespace rush::archive
