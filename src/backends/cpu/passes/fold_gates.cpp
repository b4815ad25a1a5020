#include "backends/cpu/passes/convolutions.h"
#include "backends/cpu/passes/passes.h"
#include "compiler/passes/uses.h"
#include "core/layout.h"

namespace rush::cpu {
namespace {

/// The argument of a product of two tensors that has one factor for each channel of a single image, or -1.
int gate_index(const Instruction& instruction) {
  const Tensor& y = instruction.results[0];
  if (!instruction.is("aten::mul") || y.dim() != 4 || y.size(0) != 1) return -1;
  const auto is = [&](int i, const Dims& sizes) {
    const Value& x = instruction.args[i];
    return x.is_tensor() && x.tensor().dtype() == DType::Float32 && x.tensor().sizes() == sizes;
  };
  for (const int i : {0, 1}) {
    if (is(i, {1, y.size(1), 1, 1}) && is(1 - i, y.sizes())) return i;
  }
  return -1;
}

/// Rounding to bytes multiplies each channel by its steps anyway, so the gates scale those.
void move_to_steps(Instruction& gating, Instruction& rounding) {
  const Tensor gated = gating.results[0];
  const Tensor steps = rounding["steps"].tensor();
  if (!reads_as_made(rounding, gating) || !is_constant(steps) || steps.dtype() != DType::Float32 ||
      steps.sizes() != Dims{gated.size(1)})
    return;
  const Dims by_channel{1, gated.size(1), 1, 1};
  rounding["self"] = std::exchange(gating.args[1 - gate_index(gating)],
                                   steps.view_at(by_channel, {0, steps.stride(0), 0, 0}, steps.offset()));
  gating.results[0] = new_buffer(TensorType::contiguous(DType::Float32, by_channel));
  rounding["steps"] = gating.results[0].view_at(steps.sizes(), {1}, 0);
}

}  // namespace

void fold_gates(Dataflow& dataflow) {
  // The scaled weights have to be packed on each call, which costs as much as scaling this many pixels for each filter.
  constexpr int64_t kPixelsPerFilter = 8;
  const auto is_gating = [](const Instruction& instruction) { return gate_index(instruction) >= 0; };
  const auto move_to_weights = [](Instruction& gating, Instruction& consumer, size_t index) {
    const Convolution convolution(consumer);
    const Tensor& gated = gating.results[0];
    if (index != 0 || !convolution.is_pointwise() || consumer["input"].tensor().type() != gated.type()) return;
    const Tensor& weight = convolution.weight();
    if (gated.size(2) * gated.size(3) < kPixelsPerFilter * weight.size(0)) return;
    Value& image = gating.args[1 - gate_index(gating)];
    // The weights are computed where the gating stood, so they must be known by then.
    if (!is_constant(weight)) return;
    consumer["input"] = std::exchange(image, weight);
    gating.results[0] = new_buffer(TensorType::contiguous(DType::Float32, weight.sizes()));
    consumer["weight"] = gating.results[0];
  };
  fuse_into_producers(dataflow, is_gating, [&](Instruction& gating, Instruction& consumer, size_t index) {
    consumer.is("rush::quantize_channels") ? move_to_steps(gating, consumer) : move_to_weights(gating, consumer, index);
    return false;
  });
}

}  // namespace rush::cpu
