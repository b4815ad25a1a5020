// The instructions that copy whole arguments into their result. An argument that is made in its place needs no copy.
#pragma once

#include <vector>

#include "compiler/passes/separability.h"

namespace rush::cpu {

/// An argument, and where its copy starts in the result, in elements.
struct Part {
  Tensor tensor;
  int64_t offset;
};

inline bool has_parts(const compiler::Instruction& instruction) {
  return instruction.is("aten::cat") || compiler::is_padding(instruction);
}

/// The parts of a `cat` or of a padding that have the result's dtype, and elements. Other instructions have none.
std::vector<Part> parts_of(const compiler::Instruction& instruction);

}  // namespace rush::cpu
