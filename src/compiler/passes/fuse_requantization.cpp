#include <algorithm>
#include <utility>

#include "compiler/passes/passes.h"
#include "compiler/passes/uses.h"
#include "core/layout.h"
#include "ops/quantized/requantization.h"

namespace rush::passes {
namespace {

using ops::Requantization;

bool is_integer_product(const Instruction& instruction) {
  return instruction.op->name() == "rush::int8_convolution" || instruction.op->name() == "rush::int8_linear";
}

/// A table that only clamps narrows the last grid. Any other is kept, after the one that there may be already.
bool absorb_table(Requantization& how, const Tensor& table) {
  if (!convert::is_constant(table)) return false;
  const std::vector<uint8_t> entries = table.to_vector<uint8_t>();
  if (how.table.defined()) {
    std::vector<uint8_t> both = how.table.to_vector<uint8_t>();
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

/// `position` is that of the product among the arguments of the sum.
bool absorb_sum(Requantization& how, const std::vector<Value>& args, size_t position) {
  const auto seen = ops::unbox<kernels::Grid>(args[position + 1]);
  const Tensor& other = args[2 - position].tensor();
  if (how.addend.defined() || how.table.defined() || other.sizes() != args[position].tensor().sizes() ||
      seen.scale != how.grid.scale || seen.zero_point != how.grid.zero_point) {
    return false;
  }
  how.addend = other;
  how.addend_grid = ops::unbox<kernels::Grid>(args[3 - position]);
  how.total_grid = ops::unbox<kernels::Grid>(args[4]);
  return true;
}

/// If it succeeds, the product gives the consumer's result.
bool absorb_consumer(Instruction& product, Instruction& consumer, size_t position) {
  const Tensor& made = product.results[0];
  const Tensor& seen = consumer.args[position].tensor();
  if (seen.dtype() != made.dtype() || seen.sizes() != made.sizes() || !lies_as(seen.type(), made.strides()))
    return false;
  Value* tail = &product.args[product.args.size() - ops::kWidth<Requantization>];
  Requantization how = ops::Unbox<Requantization>::from(tail);
  const std::string& name = consumer.op->name();
  const bool absorbed = name == "rush::look_up" ? position == 0 && absorb_table(how, consumer.args[1].tensor())
                                                : name == "rush::int8_add" && absorb_sum(how, consumer.args, position);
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

}  // namespace rush::passes
