// The primitives that multiply bytes by weights.

#include "kernels/int8/bytewise.h"
#include "ops/aten/math/fusion.h"
#include "ops/aten/nn/windows.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"
#include "ops/quantized/requantization.h"
#include "ops/quantized/weights.h"

namespace rush::ops {
namespace {

using kernels::IntegerShape;

IntegerShape linear_shape(const Tensor& x, const Tensor& weight) {
  check(x.dim() >= 1 && weight.dim() == 2, "the input {} and the weight {} don't fit", x.sizes(), weight.sizes());
  check(x.size(-1) == weight.size(1), "the input {} has {} features, but the weight {} takes {}", x.sizes(), x.size(-1),
        weight.sizes(), weight.size(1));
  return {x.sizes().slice(0, x.dim() - 1).product(), weight.size(1), weight.size(0)};
}

/// `layout` is that of the result, whose channels are innermost.
void finish_step(Step& step, const IntegerShape& shape, Operand x, int64_t zero_point, const Tensor& weight,
                 const TensorType& layout, const Requantization& how) {
  const Operand y = step.output(layout, layout);
  if (!step.needs_kernel()) return;
  const IntegerProduct product(step, shape, weight);
  const auto per_channel = TensorType::contiguous(DType::Float32, {shape.out_channels});
  const Operand bias = step.input(how.bias, per_channel);
  const Operand multiplier = step.input(how.multiplier, per_channel);
  const Operand addend = step.input(how.addend, layout);
  const Operand table = step.input(how.table, TensorType::contiguous(DType::UInt8, {256}));
  step.run([=, grid = how.grid, addend_grid = how.addend_grid, total_grid = how.total_grid,
            width = shape.out_channels](const Memory& m) {
    const kernels::Requantization tail{
        m.get<float>(bias), m.get<float>(multiplier), grid, m.get<uint8_t>(addend), addend_grid,
        total_grid,         m.get<uint8_t>(table)};
    product.run(m, m.get<uint8_t>(x), zero_point,
                [&](const kernels::Sums& sums) { kernels::requantize(sums, tail, m.get<uint8_t>(y), width); });
  });
}

void prepare_integer_linear(Step& step, const Tensor& x, int64_t zero_point, const Tensor& weight, Unused, Unused,
                            Unused, Unused, const Requantization& how) {
  const IntegerShape shape = linear_shape(x, weight);
  finish_step(step, shape, step.input(x, DType::UInt8), zero_point, weight,
              TensorType::contiguous(DType::UInt8, x.sizes().with(x.dim() - 1, shape.out_channels)), how);
}

/// With the sizes of the result.
std::pair<IntegerShape, Dims> convolution_shape(const Tensor& x, const Tensor& weight, const Dims& stride,
                                                const Dims& padding, const Dims& dilation, int64_t groups) {
  const int64_t rank = weight.dim() - 2;
  check(rank >= 1 && rank <= 3 && x.dim() == weight.dim() && groups > 0 && weight.size(0) % groups == 0 &&
            !x.sizes().slice(2).contains(0),
        "the input {} and the weight {} don't fit", x.sizes(), weight.sizes());
  check(x.size(1) == checked_mul(weight.size(1), groups), "the input {} has {} channels, but the weight {} takes {}",
        x.sizes(), x.size(1), weight.sizes(), weight.size(1) * groups);
  const Sliding sliding = Sliding::uneven(rank, stride, padding, dilation);
  IntegerShape shape{x.size(0), x.size(1), weight.size(0), groups};
  kernels::Window* const windows[] = {&shape.depth, &shape.height, &shape.width};
  Dims sizes{shape.batch, shape.out_channels};
  for (int64_t d = 0; d < rank; ++d) sizes.push_back((*windows[3 - rank + d] = sliding.along(d, x, weight)).output);
  return {shape, sizes};
}

void prepare_requantized_convolution(Step& step, const Tensor& x, int64_t zero_point, const Tensor& weight,
                                     const Dims& stride, const Dims& padding, const Dims& dilation, int64_t groups,
                                     const Requantization& how) {
  const auto [shape, sizes] = convolution_shape(x, weight, stride, padding, dilation, groups);
  finish_step(step, shape, channels_last_bytes(step, x), zero_point, weight, channels_last(DType::UInt8, sizes), how);
}

/// The epilogue's scale starts as the worth of one unit of a sum. With `steps`, the result is rounded as
/// `rush::quantize_channels` does it, and those bytes come after the floats or in their place.
void prepare_integer_convolution(Step& step, const Tensor& x, int64_t zero_point, int64_t largest_input,
                                 const Tensor& weight, const Dims& stride, const Dims& padding, const Dims& dilation,
                                 int64_t groups, const Epilogue& epilogue, const Tensor& steps,
                                 std::optional<kernels::Grid> grid, bool keeps_floats) {
  const auto [shape, sizes] = convolution_shape(x, weight, stride, padding, dilation, groups);
  check(epilogue.scale.defined(), "the weight's scales are missing");
  const TensorType reals = channels_last(DType::Float32, sizes);
  const TensorType rounded = channels_last(DType::UInt8, sizes);
  const Operand floats = keeps_floats ? step.output(reals, reals) : Operand();
  const Operand bytes = steps.defined() ? step.output(rounded, rounded) : Operand();
  if (!step.needs_kernel()) return;
  const Operand image = channels_last_bytes(step, x);
  const IntegerProduct product(step, shape, weight, largest_input);
  const EpilogueOperands operands(step, epilogue, reals, shape.out_channels);
  const Operand factors = step.input(steps, DType::Float32);
  step.run([=, width = shape.out_channels](const Memory& m) {
    const kernels::Results results{m.get<float>(floats), m.get<uint8_t>(bytes), m.get<float>(factors),
                                   grid.value_or(kernels::Grid())};
    product.run(m, m.get<uint8_t>(image), zero_point, kernels::Dequantization{1, operands(m), results, width});
  });
}

/// The first two arguments come from `quantize_dynamically`. The epilogue's scale starts as the weight's.
void prepare_dynamic_linear(Step& step, const Tensor& x, const Tensor& chosen_grid, bool reduce_range,
                            const Tensor& weight, const Epilogue& epilogue) {
  const IntegerShape shape = linear_shape(x, weight);
  check(epilogue.scale.defined(), "the weight's scales are missing");
  const auto layout = TensorType::contiguous(DType::Float32, x.sizes().with(x.dim() - 1, shape.out_channels));
  const Operand y = step.output(layout, layout);
  if (!step.needs_kernel()) return;
  const Operand bytes = step.input(x, DType::UInt8);
  const Operand grid = step.input(chosen_grid, TensorType::contiguous(DType::Float32, {2}));
  const IntegerProduct product(step, shape, weight, kernels::largest_dynamic_byte(reduce_range));
  const EpilogueOperands operands(step, epilogue, layout, shape.out_channels);
  step.run([=, width = shape.out_channels](const Memory& m) {
    const kernels::Dequantization how{m.get<float>(grid)[0], operands(m), {m.get<float>(y)}, width};
    product.run(m, m.get<uint8_t>(bytes), m.get<float>(grid)[1], how);
  });
}

}  // namespace

void define_integer_products(Definitions& ops) {
  const std::string parameters = fmt::format(
      "(Tensor input, int zero_point, Tensor weight, int[] stride, int[] padding, int[] dilation, int groups, {}) -> "
      "Tensor",
      Requantization::parameters());
  ops.primitive("rush::int8_linear" + parameters, prepare_integer_linear);
  ops.primitive("rush::int8_convolution" + parameters, prepare_requantized_convolution);
  ops.primitive(fmt::format("rush::integer_convolution(Tensor input, int zero_point, int largest_input, Tensor weight, "
                            "int[] stride, int[] padding, int[] dilation, int groups, Epilogue, Tensor? steps=None, "
                            "{}? grid=None, bool keeps_floats=True) -> Any",
                            kGrid),
                prepare_integer_convolution);
  ops.primitive("rush::dynamic_linear(Tensor input, Tensor grid, bool reduce_range, Tensor weight, Epilogue) -> Tensor",
                prepare_dynamic_linear);
}

}  // namespace rush::ops
