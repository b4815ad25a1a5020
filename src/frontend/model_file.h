#pragma once

#include <string>

#include "base/function_ref.h"
#include "base/mapped_file.h"
#include "program/ir/model_file.h"
#include "rushlight/jit/script_module.h"

namespace rush::archive {

struct Reading {
  bool verify_checksums = true;  ///< Those of the weights too.
  bool touch_pages = false;
};

/// Reads a model file, recognised by its content. The storages of its tensors are held as parameters or buffers.
ModelFile read_model(const Bytes& file, const Invoke& invoke, Reading how = {});

/// Loads a model from the contents that `open` gives. Errors start with `name`.
ScriptModule load_model(const std::string& name, FunctionRef<Bytes()> open, const LoadOptions& options);

}  // namespace rush::archive
