// What a forward pass leaves for its backward pass.
//
// A dataflow may end in a `keep` instruction, whose argument lists views of its buffers. To the passes that is a reader
// like any other, so they are free to choose the layouts of those buffers, which they aren't for outputs.
#pragma once

#include <vector>

#include "compiler/dataflow/dataflow.h"

namespace rush::compiler {

const ops::Operator& keep_operator();
inline bool is_keep(const Instruction& instruction) { return instruction.is("rush::keep"); }

/// Where the views of a `keep` instruction ended up.
struct Kept {
  struct View {
    size_t buffer;
    TensorType type;
    int64_t offset;
  };

  std::vector<int64_t> buffer_sizes;  ///< Those of the outputs that follow the dataflow's own.
  std::vector<View> views;
};

/// Removes the `keep` instruction, if there is one, and makes outputs of its buffers.
Kept make_outputs_of_kept(Dataflow& dataflow);

}  // namespace rush::compiler
