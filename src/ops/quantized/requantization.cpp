#include "ops/quantized/requantization.h"

#include <algorithm>

#include "ops/dispatch/define.h"

namespace rush::ops {

std::string Requantization::parameters() {
  return fmt::format(
      "Tensor bias, Tensor multiplier, {0} grid, Tensor? addend, {0} addend_grid, {0} total_grid, Tensor? table",
      kGrid);
}

void Requantization::box_into(Value* values) const {
  const Value parts[] = {bias, multiplier, box(grid), addend, box(addend_grid), box(total_grid), table};
  std::ranges::copy(parts, values);
}

Requantization Unbox<Requantization>::from(const Value* v) {
  using kernels::Grid;
  return {unbox<Tensor>(v[0]), unbox<Tensor>(v[1]), unbox<Grid>(v[2]),  unbox<Tensor>(v[3]),
          unbox<Grid>(v[4]),   unbox<Grid>(v[5]),   unbox<Tensor>(v[6])};
}

Tensor IntegerLayer::run(const Tensor& bytes, const Dims& stride, const Dims& padding, const Dims& dilation,
                         int64_t groups) const {
  const Tensor unit = scales * double{input.scale};
  std::vector<Value> arguments = {bytes, input.zero_point, weight, stride, padding, dilation, groups};
  arguments.resize(arguments.size() + kWidth<Requantization>);
  Requantization{bias.defined() ? bias / unit : zeros(scales.sizes()), unit / double{output.scale}, output}.box_into(
      &arguments[arguments.size() - kWidth<Requantization>]);
  return call_builtin(stride.empty() ? "rush::int8_linear" : "rush::int8_convolution", Arguments(arguments)).tensor();
}

}  // namespace rush::ops
