#include <unordered_map>

#include "backends/cpu/passes/convolutions.h"
#include "backends/cpu/passes/passes.h"
#include "compiler/passes/uses.h"
#include "core/layout.h"
#include "ops/aten/math/reduction.h"
#include "ops/aten/nn/pool_axis.h"
#include "ops/dispatch/table.h"

namespace rush::cpu {
namespace {

bool is_block(const Instruction& instruction) { return instruction.is("rush::separable"); }

/// Whether its result is that of a depthwise convolution.
bool ends_in_depthwise(const Instruction& instruction) {
  if (is_block(instruction)) return instruction["projection"].items().empty();
  return Convolution(instruction).is_depthwise() && !Convolution(instruction).has_residual();
}

bool can_expand(const Instruction& instruction) {
  return Convolution(instruction).is_pointwise() && !Convolution(instruction).has_residual();
}

List as_layer(const Instruction& convolution) {
  return List(std::vector(convolution.args.begin() + 1, convolution.args.end()));
}

/// Makes a convolution the first layer of a block.
void start_block(Instruction& instruction, std::string_view layer) {
  if (is_block(instruction)) return;
  const List first_layer = as_layer(instruction);
  const Value args[] = {instruction["input"], List(), List(), List(), false};
  instruction.prefers_other_layout = true;
  instruction.op =
      ops::OperatorTable::builtin().resolve("rush::separable", std::span<const Value>(args), instruction.args);
  instruction[layer] = first_layer;
}

bool join_block(Instruction& producer, Instruction& consumer, size_t index) {
  // Only an expansion can be cut into slices, so without one all the projection's weights have to stay in the cache.
  constexpr int64_t kMostUnslicedWeights = 32 * 1024;
  if (index != 0 || !reads_as_made(consumer, producer)) return false;
  const bool expands = can_expand(producer);
  const Convolution next(consumer);
  if (expands ? !next.is_depthwise() || next.has_residual() : !next.is_pointwise()) return false;
  const bool is_sliced = expands || (is_block(producer) && !producer["expansion"].items().empty());
  if (!is_sliced && next.weight().numel() > kMostUnslicedWeights) return false;
  start_block(producer, expands ? "expansion" : "depthwise");
  producer[expands ? "depthwise" : "projection"] = as_layer(consumer);
  producer.results = consumer.results;
  producer.label += "+" + consumer.label;
  return true;
}

bool is_global_average(const Instruction& instruction) {
  if (instruction.is("rush::sum")) {
    const Tensor& x = instruction["self"].tensor();
    return instruction["average"].to_bool() &&
           ops::Reduction(x, ops::unbox<Dims>(instruction["dims"]), true).dims == Dims{2, 3};
  }
  if (!instruction.is("rush::pool") || instruction["max"].to_bool()) return false;
  const auto covers = [&](int64_t d) {
    const int64_t size = instruction["self"].tensor().size(d);
    const ops::PoolAxis axis =
        ops::PoolAxis::unflatten(ops::unbox<Dims>(instruction[d == 2 ? "rows" : "columns"]), size);
    return axis.spans.size() == 1 && axis.spans[0].count == size && axis.spans[0].divisor == size;
  };
  return covers(2) && covers(3);
}

/// A squeeze-and-excite layer begins with the mean of each channel, which the block can add up as it goes.
void take_over_means(Dataflow& dataflow) {
  std::unordered_map<const Storage*, Instruction*> makers;
  for (Instruction& instruction : dataflow.instructions) {
    if (ends_in_depthwise(instruction)) makers[instruction.results[0].storage().get()] = &instruction;
    if (!is_global_average(instruction)) continue;
    const auto maker = makers.find(instruction["self"].tensor().storage().get());
    if (maker == makers.end() || !reads_as_made(instruction, *maker->second)) continue;
    Instruction& block = *maker->second;
    start_block(block, "depthwise");
    block["means"] = true;
    const Dims sizes = block.results[0].sizes().slice(0, 2) + Dims{1, 1};
    block.results.emplace_back(instruction.results[0].storage(), TensorType::contiguous(DType::Float32, sizes));
    block.label += "+" + instruction.label;
    instruction.op = nullptr;
    makers.erase(maker);
  }
  sweep(dataflow);
}

}  // namespace

void fuse_separable_blocks(Dataflow& dataflow) {
  if (std::ranges::none_of(dataflow.instructions, ends_in_depthwise)) return;
  const auto can_grow = [](const Instruction& instruction) {
    return can_expand(instruction) || ends_in_depthwise(instruction);
  };
  fuse_into_producers(dataflow, can_grow, join_block);
  take_over_means(dataflow);
}

}  // namespace rush::cpu
