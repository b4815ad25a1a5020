#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/mapped_file.h"
#include "ir/instance.h"

namespace rush::archive {

/// What a model file holds.
struct ModelFile {
  std::shared_ptr<const void> code;  ///< Owns the functions that the classes and the graphs point to.
  std::shared_ptr<ir::Instance> root;
  std::map<std::string, std::string> extra_files;
  /// The inputs that one of the root's methods was traced or exported with. They are read only when asked for.
  /// A trace keeps only the shapes of its tensors, so their elements are zeros.
  std::function<std::optional<std::vector<Value>>(const std::string& method)> example_inputs;
};

/// Runs a function, with `self` first among the arguments. Loading needs that for `__setstate__`.
using Invoke = std::function<Value(const ir::Function& function, Values arguments)>;

struct Reading {
  bool verify_checksums = true;  ///< Those of the weights too.
  bool touch_pages = false;
};

/// Opens a model file, recognised by its content. The storages of its tensors are held as parameters or buffers.
ModelFile read_model(const std::string& path, const Invoke& invoke, Reading how = {});
/// The same for its contents.
ModelFile read_model(const Bytes& file, const Invoke& invoke, Reading how = {});

}  // namespace rush::archive
