#pragma once

#include <string>

#include "base/mapped_file.h"
#include "program/ir/model_file.h"

namespace rush::archive {

struct Reading {
  bool verify_checksums = true;  ///< Those of the weights too.
  bool touch_pages = false;
};

/// Opens a model file, recognised by its content. The storages of its tensors are held as parameters or buffers.
ModelFile read_model(const std::string& path, const Invoke& invoke, Reading how = {});
/// The same for its contents.
ModelFile read_model(const Bytes& file, const Invoke& invoke, Reading how = {});

}  // namespace rush::archive
