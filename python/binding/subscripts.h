#pragma once

#include "binding/runtime.h"
#include "rushlight/jit/trace.h"
#include "rushlight/ops/indexing.h"

namespace rush::python {

/// What stood between Python's brackets, read as PyTorch reads it.
Indices to_indices(nb::handle subscript);
/// The same where positions and the parts of slices may be a trace's symbols.
std::vector<tracing::SymbolicIndex> to_symbolic_indices(nb::handle subscript);

/// A tensor or an array as it is, or a new tensor of a number or of nested sequences.
Tensor to_tensor(nb::handle object);

}  // namespace rush::python
