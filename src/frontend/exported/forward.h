#pragma once

#include <memory>

#include "program/ir/function.h"

namespace rush::archive::exported {

/// An ExportedProgram as a method. It takes and returns what the model's `forward` did, and changes buffers and
/// arguments as that did. What was passed by name during export must be passed by name.
std::shared_ptr<const ir::Function> make_forward(const Value& program, const Dict& tensors);

}  // namespace rush::archive::exported
