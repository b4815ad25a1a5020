#pragma once

#include "kernels/compressed.h"
#include "ops/dispatch/arguments.h"
#include "ops/dispatch/step.h"

namespace rush::ops {

/// A `[outputs, inputs]` weight, packed as the right-hand side of `kernels::matmul`.
Operand packed_weight(Step& step, const Tensor& weight);

/// The tensors of a `[outputs, inputs]` weight in 16 bits or fewer. Only integers have scales.
struct CompressedParts {
  Tensor values;
  Tensor scales;
  Tensor zero_points;
  int64_t group = 0;
};

/// All of `x @ weight.T` with an epilogue. `counts` is undefined, or that of `rush::padded_linear`.
void prepare_compressed_product(Step& step, const Tensor& x, const kernels::CompressedLayout& layout,
                                const CompressedParts& weight, const Tensor& counts, const Epilogue& epilogue);

/// The same for a float16 or bfloat16 weight.
void prepare_half_product(Step& step, const Tensor& x, const Tensor& weight, const Tensor& counts,
                          const Epilogue& epilogue);

}  // namespace rush::ops
