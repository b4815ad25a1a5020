#include "compiler/passes/convolutions.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/uses.h"
#include "core/layout.h"
#include "core/storage.h"

namespace rush::passes {
namespace {

/// The argument of a product of two tensors that has one factor for each channel of a single image, or -1.
int gate_position(const Instruction& instruction) {
  const Tensor& y = instruction.results[0];
  if (instruction.op->name() != "aten::mul" || y.dim() != 4 || y.size(0) != 1) return -1;
  const auto is = [&](int i, const Dims& sizes) {
    const Value& x = instruction.args[i];
    return x.is_tensor() && x.tensor().dtype() == DType::Float32 && x.tensor().sizes() == sizes;
  };
  for (const int i : {0, 1}) {
    if (is(i, {1, y.size(1), 1, 1}) && is(1 - i, y.sizes())) return i;
  }
  return -1;
}

}  // namespace

void fold_gates(Dataflow& dataflow) {
  // The scaled weights have to be packed on each call, which costs as much as scaling this many pixels for each filter.
  constexpr int64_t kPixelsPerFilter = 8;
  const auto is_gating = [](const Instruction& instruction) { return gate_position(instruction) >= 0; };
  const auto move_to_weights = [](Instruction& gating, Instruction& consumer, size_t position) {
    const Convolution convolution(consumer);
    const Tensor& gated = gating.results[0];
    if (position != 0 || !convolution.is_pointwise() || consumer.args[0].tensor().type() != gated.type()) return;
    const Tensor& weight = convolution.weight();
    if (gated.size(2) * gated.size(3) < kPixelsPerFilter * weight.size(0)) return;
    Value& image = gating.args[1 - gate_position(gating)];
    // The weights are computed where the gating stood, so they must be known by then.
    if (!convert::is_constant(weight)) return;
    consumer.args[Convolution::kInput] = std::exchange(image, weight);
    gating.results[0] = {Storage::symbolic(weight.numel() * sizeof(float)),
                         TensorType::contiguous(DType::Float32, weight.sizes())};
    consumer.args[Convolution::kWeight] = gating.results[0];
  };
  fuse_into_producers(dataflow, is_gating, [&](Instruction& gating, Instruction& consumer, size_t position) {
    move_to_weights(gating, consumer, position);
    return false;
  });
}

}  // namespace rush::passes
