#pragma once

#include "backends/cuda/lowering/epilogues.h"

namespace rush::cuda {

/// `y = epilogue(a @ b)` for matrices whose leading dimensions broadcast. The epilogue's tensors broadcast to `y`.
void multiply(Program& program, const Tensor& y, const Tensor& a, const Tensor& b, const ops::Epilogue& epilogue);

/// Has cuBLASLt compute `job.written`, which it sees as the rows `job.x` times the columns `job.weight`. Both are
/// matrices. False if it can't.
bool multiply_in_library(Program& program, LibraryJob job, bool allows_tf32, const ops::Epilogue& epilogue,
                         const Tensor& y);

}  // namespace rush::cuda
