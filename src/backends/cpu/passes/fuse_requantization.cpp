#include <algorithm>
#include <utility>

#include "backends/cpu/passes/passes.h"
#include "compiler/constants/evaluate.h"
#include "compiler/passes/uses.h"
#include "core/layout.h"
#include "ops/quantized/requantization.h"

namespace rush::cpu {
namespace {

using ops::Requantization;

bool is_integer_product(const Instruction& instruction) {
  return instruction.is("rush::int8_convolution") || instruction.is("rush::int8_linear");
}

/// A table that only clamps narrows the last grid. Any other is kept, after the one that there may be already.
bool absorb_table(Requantization& how, const Tensor& table) {
  if (!is_constant(table)) return false;
  const std::vector<uint8_t> entries = evaluate(table).to_vector<uint8_t>();
  if (how.table.defined()) {
    std::vector<uint8_t> both = evaluate(how.table).to_vector<uint8_t>();
    for (uint8_t& entry : both) entry = entries[entry];
    how.table = Tensor::from(both);
    return true;
  }
  kernels::Grid& grid = how.addend.defined() ? how.total_grid : how.grid;
  const int low = entries[grid.low];
  const int high = entries[grid.high];
  for (int byte = grid.low; byte <= grid.high; ++byte) {
    if (entries[byte] != std::min(std::max(byte, low), high) || low < grid.low || high > grid.high || low > high) {
      how.table = table;
      return true;
    }
  }
  grid.low = low;
  grid.high = high;
  return true;
}

/// `index` is that of the product among the arguments of the sum.
bool absorb_sum(Requantization& how, const Instruction& sum, size_t index) {
  const bool is_self = index == sum.index_of("self");
  const auto seen = ops::unbox<kernels::Grid>(sum[is_self ? "self_grid" : "other_grid"]);
  const Tensor& other = sum[is_self ? "other" : "self"].tensor();
  if (how.addend.defined() || how.table.defined() || other.sizes() != sum.args[index].tensor().sizes() ||
      seen.scale != how.grid.scale || seen.zero_point != how.grid.zero_point) {
    return false;
  }
  how.addend = other;
  how.addend_grid = ops::unbox<kernels::Grid>(sum[is_self ? "other_grid" : "self_grid"]);
  how.total_grid = ops::unbox<kernels::Grid>(sum["grid"]);
  return true;
}

/// If it succeeds, the product gives the consumer's result.
bool absorb_consumer(Instruction& product, Instruction& consumer, size_t index) {
  const Tensor& made = product.results[0];
  const Tensor& seen = consumer.args[index].tensor();
  if (seen.dtype() != made.dtype() || seen.sizes() != made.sizes() || !lies_as(seen.type(), made.strides()))
    return false;
  Value* tail = &product["bias"];
  Requantization how = ops::Unbox<Requantization>::from(tail);
  const std::string& name = consumer.op->name();
  const bool absorbed = name == "rush::look_up" ? index == 0 && absorb_table(how, consumer["table"].tensor())
                                                : name == "rush::int8_add" && absorb_sum(how, consumer, index);
  if (!absorbed) return false;
  how.box_into(tail);
  product.results[0] = consumer.results[0];
  product.label += "+" + consumer.label;
  return true;
}

}  // namespace

void fuse_requantization(Dataflow& dataflow) {
  if (std::ranges::none_of(dataflow.instructions, is_integer_product)) return;
  fuse_into_producers(dataflow, is_integer_product, absorb_consumer);
}

}  // namespace rush::cpu
