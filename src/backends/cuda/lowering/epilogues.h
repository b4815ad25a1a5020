#pragma once

#include "backends/cuda/lowering/lowering.h"
#include "ops/dispatch/arguments.h"

namespace rush::cuda {

/// The instruction's epilogue, with its bias and scale viewed so that they broadcast along `channel_dim` of its result.
ops::Epilogue epilogue_of(const Instruction& call, int64_t channel_dim);

/// Has a kernel apply an epilogue to its float `value`. The tensors broadcast to the kernel's index space.
void add_epilogue(Kernel& kernel, const ops::Epilogue& epilogue);

/// What a library can compute of `y`, in the layout `written`, short of the epilogue.
struct LibraryJob {
  Tensor x;
  Tensor weight;
  TensorType written;
  int64_t channel_dim;
};

/// Gives null if the library can't do the job with that epilogue.
using PrepareCall = FunctionRef<std::unique_ptr<LibraryCall>(const LibraryEpilogue&)>;

/// Leaves the epilogue to the library where that computes the same function, and otherwise adds a kernel for it.
/// Returns false, if the library can't do the job at all.
bool lower_to_library(Program& program, const LibraryJob& job, PrepareCall prepare, const ops::Epilogue& epilogue,
                      const Tensor& y);

}  // namespace rush::cuda
