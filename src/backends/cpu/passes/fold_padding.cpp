#include <algorithm>

#include "backends/cpu/passes/passes.h"
#include "compiler/passes/uses.h"
#include "ops/dispatch/arguments.h"

namespace rush::cpu {
namespace {

bool adds_zeros(const Instruction& instruction) {
  if (!instruction.is("aten::constant_pad_nd") || !equal(instruction["value"], 0)) return false;
  return instruction["self"].tensor().numel() > 0 &&
         std::ranges::all_of(ops::unbox<Dims>(instruction["pad"]), [](int64_t amount) { return amount >= 0; });
}

bool pad_in_convolution(Instruction& pad, Instruction& convolution, size_t index) {
  if (!convolution.is("rush::convolution") || index != 0 || !reads_as_made(convolution, pad)) return false;
  const int64_t rank = pad.results[0].dim() - 2;
  const Dims amounts = ops::unbox<Dims>(pad["pad"]);  // A pair for each dimension, from the last one backwards.
  if (amounts.size() > 2 * rank) return false;

  const Dims even = ops::unbox<Dims>(convolution["padding"]);
  Dims padding = even + even;
  for (int64_t i = 0; i < amounts.size(); ++i) {
    int64_t& end = padding[i % 2 * rank + rank - 1 - i / 2];
    if (amounts[i] > INT32_MAX - end) return false;
    end += amounts[i];
  }
  convolution["input"] = pad["self"];
  convolution["padding"] = padding;
  pad = std::move(convolution);
  return true;
}

}  // namespace

void fold_padding(Dataflow& dataflow) { fuse_into_producers(dataflow, adds_zeros, pad_in_convolution); }

}  // namespace rush::cpu
