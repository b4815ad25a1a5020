// The passes for weights that are stored in fewer bits. ops/quantized/compressed.h explains those.
#include <algorithm>

#include "backends/cpu/passes/passes.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/uses.h"
#include "ops/quantized/compressed.h"
#include "ops/quantized/grids.h"
#include "rushlight/ops/functions.h"

namespace rush::cpu {
namespace {

std::optional<ops::Origin> origin_of(const Storage& storage) {
  const DerivedConstant* constant = storage.derived_constant();
  return constant != nullptr ? std::optional(ops::Origin{constant->op, constant->args}) : std::nullopt;
}

bool rounds_to_bytes(const Instruction& instruction) {
  return instruction.is("rush::quantize") || instruction.is("rush::quantize_channels");
}

/// The steps of the grid in one unit, for each channel.
Tensor steps_of(const Instruction& rounding) {
  if (rounding.is("rush::quantize_channels")) return rounding["steps"].tensor();
  const float steps = 1 / ops::unbox<kernels::Grid>(rounding["grid"]).scale;
  return Tensor::from(std::vector<float>(rounding.results[0].size(1), steps));
}

}  // namespace

void read_compressed_weights(Dataflow& dataflow) {
  rewrite(dataflow, [](const Instruction& instruction) {
    return ops::call_on_compressed(*instruction.op, instruction.args, origin_of).defined();
  });
}

void fuse_quantization(Dataflow& dataflow) {
  if (std::ranges::none_of(dataflow.instructions, rounds_to_bytes)) return;
  merge_duplicates(dataflow);
  const Buffers pinned = pinned_buffers(dataflow);
  auto views = views_by_buffer(dataflow);
  std::unordered_map<const Storage*, Instruction*> convolutions;
  for (Instruction& instruction : dataflow.instructions) {
    if (instruction.is("rush::integer_convolution"))
      convolutions[instruction.results[0].storage().get()] = &instruction;
    if (!rounds_to_bytes(instruction)) continue;
    const Storage* floats = instruction.args[0].tensor().storage().get();
    const auto found = convolutions.find(floats);
    if (found == convolutions.end() || !reads_as_made(instruction, *found->second)) continue;
    const Tensor steps = steps_of(instruction);
    if (!is_constant(steps)) continue;
    Instruction& convolution = *found->second;
    convolutions.erase(found);
    const bool keeps_floats = views[floats].size() > 1 || pinned.contains(floats);
    convolution["steps"] = steps;
    convolution["grid"] = instruction["grid"];
    convolution["keeps_floats"] = keeps_floats;
    if (!keeps_floats) convolution.results.clear();
    convolution.results.push_back(instruction.results[0]);
    convolution.prefers_other_layout = true;
    convolution.label += "+quantize";
    instruction.op = nullptr;
  }
  sweep(dataflow);
}

}  // namespace rush::cpu
