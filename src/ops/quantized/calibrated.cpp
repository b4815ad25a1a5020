// Convolutions whose weights come with a grid for their input.
//
// The input's channel `c` is rounded to `x * steps[c] + zero_point`, within `[0, largest]`. The weight of output `o`
// for it is `values * scales[o] * steps[c]`, so the steps cancel, and the sums of the integers need only `scales`.
#include "ops/quantized/calibrated.h"

#include <numeric>

#include "base/integers.h"
#include "base/parallel.h"
#include "kernels/int8/sums.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"
#include "ops/quantized/grids.h"

namespace rush::ops {
namespace {

/// Throws unless they fit. Returns the number of groups.
int64_t count_filter_groups(const Tensor& values, const Tensor& scales, const Tensor& steps) {
  check(values.dim() >= 3 && values.numel() > 0 && scales.sizes() == Dims{values.size(0)} && steps.dim() == 2 &&
            steps.size(1) == values.size(1) && steps.size(0) > 0 && values.size(0) % steps.size(0) == 0,
        "the filters {}, their scales {} and their input's steps {} don't fit", values.sizes(), scales.sizes(),
        steps.sizes());
  return steps.size(0);
}

void prepare_filter_expansion(Step& step, const Tensor& values, const Tensor& scales, const Tensor& steps, Unused,
                              Unused) {
  const Operand out = step.output(DType::Float32, values.sizes());
  const Operand integers = step.input(values);
  const Operand by_output = step.input(scales, DType::Float32);
  const Operand by_input = step.input(steps, DType::Float32);
  step.run([=, outputs = values.size(0), inputs = values.size(1), taps = values.sizes().slice(2).product(),
            groups = steps.size(0)](const Memory& m) {
    parallel_each(outputs, inputs * taps, [&](int64_t output) {
      const float* factors = m.get<float>(by_input) + output / (outputs / groups) * inputs;
      for (int64_t input = 0, at = output * inputs * taps; input < inputs; ++input) {
        const float scale = m.get<float>(by_output)[output] * factors[input];
        for (const int64_t end = at + taps; at < end; ++at) m.get<float>(out)[at] = m.get<int8_t>(integers)[at] * scale;
      }
    });
  });
}

/// What the function that `quantize` writes into a file stands for. An adapter puts real numbers in place of `values`.
Tensor expand_calibrated(const Tensor& values, const Tensor& scales, const Tensor& steps, int64_t zero_point,
                         int64_t largest) {
  const int64_t groups = count_filter_groups(values, scales, steps);
  check(zero_point >= 0 && zero_point <= largest && largest <= UINT8_MAX,
        "no grid of bytes has the zero point {} and ends at {}", zero_point, largest);
  if (values.dtype() == DType::Int8) return call("rush::expand_filters", values, scales, steps, zero_point, largest);
  const Tensor factors = reshape(scales, {groups, -1, 1, 1}) * reshape(steps, {groups, 1, -1, 1});
  return reshape(reshape(values, {groups, values.size(0) / groups, values.size(1), -1}) * factors, values.sizes());
}

/// Gives a channels-last image of bytes.
void prepare_quantize_channels(Step& step, const Tensor& x, const Tensor& steps, kernels::Grid grid) {
  const TensorType layout = channels_last(DType::UInt8, x.sizes());
  const Operand out = step.output(layout, layout);
  if (!step.needs_kernel()) return;
  // The steps of a few pixels make whole vectors.
  constexpr int64_t kLeastPeriod = 256;
  const int64_t channels = x.size(1);
  const int64_t pixels = channels < kLeastPeriod ? round_up(kLeastPeriod / channels, 16 / std::gcd(channels, 16)) : 1;
  const Operand in = step.input(x, channels_last(DType::Float32, x.sizes()));
  const Operand factors = step.input(steps, TensorType::contiguous(DType::Float32, {pixels, channels}));
  step.run([=, period = pixels * channels, count = x.numel()](const Memory& m) {
    parallel_for(ceil_div(count, period), period, [&](int64_t begin, int64_t end) {
      kernels::quantize_channels(m.get<float>(in) + begin * period, m.get<float>(factors), period, grid,
                                 m.get<uint8_t>(out) + begin * period, std::min(end * period, count) - begin * period);
    });
  });
}

}  // namespace

Tensor convolve_calibrated(Args args, const Origin& origin) {
  if (origin.op->name() != "rush::expand_filters") return {};
  const Tensor& x = args[0].tensor();
  const Tensor& weight = args[1].tensor();
  const Tensor& values = origin.args[0].tensor();
  const Tensor& scales = origin.args[1].tensor();
  const Tensor& steps = origin.args[2].tensor();
  if (weight.sizes() != values.sizes() || !weight.is_contiguous() || args[5].to_int() != steps.size(0) ||
      x.size(1) != steps.numel() || x.numel() == 0)
    return {};
  const kernels::Grid grid{1, static_cast<int32_t>(origin.args[3].to_int()), 0,
                           static_cast<int32_t>(origin.args[4].to_int())};
  std::vector<Value> given = {call("rush::quantize_channels", x, flatten(steps), box(grid)), grid.zero_point, grid.high,
                              values};
  given.insert(given.end(), args.begin() + 2, args.end());
  Value* tail = &given[given.size() - kWidth<Epilogue>];
  Epilogue epilogue = Unbox<Epilogue>::from(tail);
  epilogue.scale = epilogue.scale.defined() ? epilogue.scale * scales : scales;
  box(epilogue, tail);
  return call_builtin("rush::integer_convolution", Arguments(given)).tensor();
}

void define_calibrated(Definitions& ops) {
  constexpr std::string_view kFilters =
      "(Tensor values, Tensor scales, Tensor steps, int zero_point, int largest) -> Tensor";
  ops.primitive(fmt::format("rush::expand_filters{}", kFilters), prepare_filter_expansion);
  ops.composite(fmt::format("rush::expand_calibrated{}", kFilters), expand_calibrated);
  ops.primitive(fmt::format("rush::quantize_channels(Tensor self, Tensor steps, {} grid) -> Tensor", kGrid),
                prepare_quantize_channels);
}

}  // namespace rush::ops
