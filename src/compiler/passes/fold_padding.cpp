#include <algorithm>

#include "compiler/passes/convolutions.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/uses.h"
#include "ops/dispatch/arguments.h"

namespace rush::passes {
namespace {

bool adds_zeros(const Instruction& instruction) {
  if (instruction.op->name() != "aten::constant_pad_nd" || !equal(instruction.args[2], 0)) return false;
  return instruction.args[0].tensor().numel() > 0 &&
         std::ranges::all_of(ops::unbox<Dims>(instruction.args[1]), [](int64_t amount) { return amount >= 0; });
}

bool pad_in_convolution(Instruction& pad, Instruction& convolution, size_t position) {
  if (convolution.op->name() != "rush::convolution" || position != 0 || !reads_as_made(convolution, pad)) return false;
  const int64_t rank = pad.results[0].dim() - 2;
  const Dims amounts = ops::unbox<Dims>(pad.args[1]);  // A pair for each dimension, from the last one backwards.
  if (amounts.size() > 2 * rank) return false;

  const Dims even = ops::unbox<Dims>(convolution.args[Convolution::kPadding]);
  Dims padding = even + even;
  for (int64_t i = 0; i < amounts.size(); ++i) {
    int64_t& end = padding[i % 2 * rank + rank - 1 - i / 2];
    if (amounts[i] > INT32_MAX - end) return false;
    end += amounts[i];
  }
  convolution.args[Convolution::kInput] = pad.args[0];
  convolution.args[Convolution::kPadding] = padding;
  pad = std::move(convolution);
  return true;
}

}  // namespace

void fold_padding(Dataflow& dataflow) { fuse_into_producers(dataflow, adds_zeros, pad_in_convolution); }

}  // namespace rush::passes
