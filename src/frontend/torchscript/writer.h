#pragma once

#include <map>
#include <string>

#include "program/ir/model_file.h"

namespace rush::archive {

/// What to save, and what saving needs from the layers above.
struct SavedModel {
  Value root;
  std::map<std::string, std::string> extra_files;
  /// Inputs for the root's `forward`, of which only the structure and the shapes are kept.
  std::optional<std::vector<Value>> example_inputs;
  /// Runs `__getstate__`.
  Invoke invoke;
  /// Gives the Instance that is saved for an object: the object itself if it is one. `path` is for messages.
  std::function<Value(const Value& object, const std::string& path)> instance_for;
};

/// Writes an archive as `torch.jit.save` does. Each module's class is declared from what the module holds now, so
/// that a child may be of any class. A failure leaves any earlier file whole.
void write_torchscript(const std::string& path, const SavedModel& model);

}  // namespace rush::archive
