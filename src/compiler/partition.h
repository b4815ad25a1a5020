#pragma once

#include "compiler/backend.h"

namespace rush::compiler {

using CompilePart = FunctionRef<std::unique_ptr<Executable>(const Backend& backend, Dataflow part)>;

/// Cuts a dataflow into stretches that the target's back end supports and stretches for the host, and compiles each.
/// The result runs them in turn and copies buffers between the two as needed. It takes the frame's `tensors`.
std::unique_ptr<Executable> compile_in_parts(Dataflow dataflow, const Target& target, CompilePart compile_part);

}  // namespace rush::compiler
