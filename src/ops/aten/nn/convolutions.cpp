#include <array>

#include "base/budget.h"
#include "base/context.h"
#include "core/layout.h"
#include "kernels/convolution.h"
#include "kernels/depthwise_transposed.h"
#include "ops/aten/math/fusion.h"
#include "ops/aten/nn/convolution_forms.h"
#include "ops/aten/nn/images.h"
#include "ops/aten/nn/windows.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// The number of output channels. Throws unless the weight suits the batched input.
int64_t count_outputs(const Tensor& x, const Tensor& weight, int64_t groups, bool transposed) {
  check(weight.dim() >= 3 && !weight.sizes().slice(1).contains(0), "the weight {} is not that of a convolution",
        weight.sizes());
  check(groups > 0 && weight.size(0) % groups == 0, "the weight {} can't be split into {} groups", weight.sizes(),
        groups);
  const int64_t grouped = checked_mul(weight.size(1), groups);
  const int64_t inputs = transposed ? weight.size(0) : grouped;
  check(x.size(1) == inputs, "the input {} has {} channels, but the weight {} takes {}", x.sizes(), x.size(1),
        weight.sizes(), inputs);
  check(!x.sizes().slice(2).contains(0) || x.size(0) == 0, "the input {} has no positions", x.sizes());
  return transposed ? grouped : weight.size(0);
}

/// The result is channels-last if either of the two is.
const Tensor& layout_source(const Tensor& x, const Tensor& weight) {
  return has_channels_innermost(weight.type()) ? weight : x;
}

/// For some of the channels of a float32 channels-last image, the number of the others. Otherwise 0.
int64_t gap_between_pixels(const TensorType& x) {
  int64_t pixel = 0;
  for (int64_t d = 2; d < x.sizes.size(); ++d) pixel = x.sizes[d] > 1 ? x.strides[d] : pixel;
  if (x.dtype != DType::Float32 || pixel <= x.sizes[1] || pixel > INT32_MAX) return 0;
  return lies_as(x, channels_last_strides(x.sizes.with(1, pixel))) ? pixel - x.sizes[1] : 0;
}

/// A batched convolution over 1 to 3 dimensions, with an epilogue, for dtypes that are computed as float32.
void prepare_convolution(Step& step, const Tensor& x, const Tensor& weight, const Dims& stride, const Dims& padding,
                         const Dims& dilation, int64_t groups, const Epilogue& epilogue) {
  check(x.dim() >= 3 && x.dim() <= 5 && weight.dim() == x.dim(), "{} and {} don't fit", x.sizes(), weight.sizes());
  const Sliding sliding = Sliding::uneven(x.dim() - 2, stride, padding, dilation);
  Dims sizes{x.size(0), count_outputs(x, weight, groups, false)};
  std::array<kernels::Window, 3> windows;  // The depth, the height and the width.
  for (int64_t d = 2; d < x.dim(); ++d) {
    kernels::Window& window = windows[d + 3 - x.dim()];
    window = sliding.along(d - 2, x, weight);
    sizes.push_back(window.output);
  }
  TensorType pixels = channels_last(DType::Float32, x.sizes());
  kernels::ConvolutionShape shape{
      x.size(0),  x.size(1),  sizes[1],           groups,
      windows[1], windows[2], context().winograd, !lies_as(x.type(), pixels.strides) && x.is_contiguous(),
      windows[0]};
  TensorType layout = channels_last(DType::Float32, sizes);
  if (x.numel() > 0 && sizes[1] > 0 && kernels::Convolution::takes_gaps(shape)) {
    const TensorType* placed = epilogue.residual.defined() ? nullptr : step.next_layout();
    shape.x_gap = shape.offers_planes ? 0 : gap_between_pixels(x.type());
    shape.y_gap = placed != nullptr ? gap_between_pixels(*placed) : 0;
    if (shape.x_gap > 0) pixels = x.type();
    if (shape.y_gap > 0) layout = *placed;
  }
  const Operand y = step.output({x.dtype(), sizes, image_like(layout_source(x, weight).type(), sizes).strides}, layout);
  if (!step.needs_kernel()) return;

  const std::shared_ptr<const kernels::Convolution> method = kernels::Convolution::choose(shape);
  const Operand image = method->reads_planes() ? step.input(x, DType::Float32) : step.input(x, pixels);
  const Operand packed = step.derive(
      step.input(weight, DType::Float32), fmt::format("{} groups, {}", groups, method->packing_format()),
      method->packed_size() * sizeof(float),
      [method](void* to, const void* from) { method->pack(static_cast<const float*>(from), static_cast<float*>(to)); });
  const Operand scratch = step.scratch(checked_mul(method->scratch_size(), sizeof(float)));
  const EpilogueOperands tail(step, epilogue, layout, shape.out_channels);
  step.flops = 2.0 * sizes.product() * weight.sizes().slice(1).product();
  step.run([=](const Memory& m) {
    method->run(m.get<float>(image), m.get<float>(packed), m.get<float>(y), tail(m), m.get<float>(scratch));
  });
}

/// A transposed convolution over 1 or 2 dimensions with a group for each channel, for dtypes that are computed as
/// float32.
[[gnu::cold]] void prepare_depthwise_transposed(Step& step, const Tensor& x, const Tensor& weight, const Tensor& bias,
                                                const Dims& stride, const Dims& padding, const Dims& dilation,
                                                const Dims& output_size) {
  const Dims sizes = x.sizes().slice(0, 2) + output_size;
  const TensorType result{x.dtype(), sizes, image_like(layout_source(x, weight).type(), sizes).strides};
  if (sizes.contains(0)) return void(step.output(result, result));
  std::array<kernels::Window, 2> windows;
  for (int64_t d = 0; d < x.dim() - 2; ++d) {
    check_allocatable(std::min(stride[d], output_size[d]), sizeof(std::vector<int64_t>));
    windows[d + 4 - x.dim()] = {x.size(d + 2), output_size[d], weight.size(d + 2), stride[d], padding[d], dilation[d]};
  }
  check_allocatable(sizes.product(), size_of(x.dtype()));
  const auto method = std::make_shared<const kernels::DepthwiseTransposed>(sizes[0], sizes[1], windows[0], windows[1],
                                                                           !has_channels_innermost(x.type()));
  const auto layout = [&](const Dims& all) {
    return method->is_planar ? TensorType::contiguous(DType::Float32, all) : channels_last(DType::Float32, all);
  };
  const Operand y = step.output(result, layout(sizes));
  if (!step.needs_kernel()) return;

  const Dims order = method->is_planar ? Dims::range(x.dim()) : Dims::range(x.dim()).slice(1) + Dims{0};
  const Operand image = step.input(x, layout(x.sizes()));
  const Operand filters = step.input(weight, {DType::Float32, weight.sizes(), dense_strides(weight.sizes(), order)});
  const Operand biases = step.input(bias, DType::Float32);
  const Operand scratch = step.scratch(checked_mul(method->scratch_size(), sizeof(float)));
  step.flops = 2.0 * x.numel() * weight.sizes().slice(2).product();
  step.run([=](const Memory& m) {
    method->run(m.get<float>(image), m.get<float>(filters), m.get<float>(biases), m.get<float>(y),
                m.get<float>(scratch));
  });
}

Tensor convolve(const Tensor& x, const Tensor& weight, const Tensor& bias, const Dims& stride, const Dims& padding,
                const Dims& dilation, bool transposed, const Dims& output_padding, int64_t groups) {
  const int64_t rank = weight.dim() - 2;
  check(x.dim() == rank + 2 || x.dim() == rank + 1,
        "the input {} must have {} dimensions, or {} without a batch, to suit the weight {}", x.sizes(), rank + 2,
        rank + 1, weight.sizes());
  if (x.dim() == rank + 1) {
    return squeeze(
        convolve(unsqueeze(x, 0), weight, bias, stride, padding, dilation, transposed, output_padding, groups), 0);
  }
  const int64_t outputs = count_outputs(x, weight, groups, transposed);
  if (bias.defined())
    check(bias.sizes() == Dims{outputs}, "the bias {} doesn't suit {} output channels", bias.sizes(), outputs);
  require_same_dtype(x, weight, "weight");
  require_same_dtype(x, bias, "bias");

  const Sliding sliding = Sliding::checked(rank, stride, padding, dilation);
  const Tensor y = transposed ? transposed_convolution(x, weight, bias, sliding,
                                                       per_dimension(output_padding, rank, "output padding", 0), groups)
                              : plain_convolution(x, weight, bias, sliding, groups);
  return in_layout_of(layout_source(x, weight), y);
}

/// With "same" padding, the odd element goes at the far end.
Tensor convolve_in_mode(const Tensor& x, const Tensor& weight, const Tensor& bias, const Dims& stride,
                        const std::string& mode, const Dims& dilation, int64_t groups) {
  if (mode == "valid") return convolve(x, weight, bias, stride, {0}, dilation, false, {0}, groups);
  check(mode == "same", "the padding must be 'same' or 'valid', but it is '{}'", mode);
  const int64_t rank = weight.dim() - 2;
  const Dims dilations = per_dimension(dilation, rank, "dilation", 1);
  check(per_dimension(stride, rank, "stride", 1).product() == 1, "'same' padding can't have the stride {}", stride);
  Dims padding;
  Dims extra;
  for (int64_t d = rank - 1; d >= 0; --d) {
    const int64_t total = checked_mul(dilations[d], weight.size(d + 2) - 1);
    padding.insert(0, total / 2);
    extra = extra + Dims{0, total % 2};
  }
  const Tensor padded = extra.contains(1) ? call("aten::constant_pad_nd", x, extra) : x;
  return convolve(padded, weight, bias, stride, padding, dilation, false, {0}, groups);
}

void define_for_rank(Definitions& ops, int64_t rank) {
  const auto ranked = [rank](const Tensor& weight) -> const Tensor& {
    check(weight.dim() == rank + 2, "the weight {} must have {} dimensions", weight.sizes(), rank + 2);
    return weight;
  };
  ops.composite(fmt::format("aten::conv{0}d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[{0}] stride=1, "
                            "SymInt[{0}] padding=0, SymInt[{0}] dilation=1, SymInt groups=1) -> Tensor",
                            rank),
                [=](const Tensor& x, const Tensor& weight, const Tensor& bias, const Dims& stride, const Dims& padding,
                    const Dims& dilation, int64_t groups) {
                  return convolve(x, ranked(weight), bias, stride, padding, dilation, false, {0}, groups);
                });
  ops.composite(
      fmt::format("aten::conv{0}d.padding(Tensor input, Tensor weight, Tensor? bias=None, SymInt[{0}] stride=1, "
                  "str padding=\"valid\", SymInt[{0}] dilation=1, SymInt groups=1) -> Tensor",
                  rank),
      [=](const Tensor& x, const Tensor& weight, const Tensor& bias, const Dims& stride, const std::string& mode,
          const Dims& dilation,
          int64_t groups) { return convolve_in_mode(x, ranked(weight), bias, stride, mode, dilation, groups); });
  ops.composite(
      fmt::format(
          "aten::conv_transpose{0}d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[{0}] stride=1, "
          "SymInt[{0}] padding=0, SymInt[{0}] output_padding=0, SymInt groups=1, SymInt[{0}] dilation=1) -> Tensor",
          rank),
      [=](const Tensor& x, const Tensor& weight, const Tensor& bias, const Dims& stride, const Dims& padding,
          const Dims& output_padding, int64_t groups, const Dims& dilation) {
        return convolve(x, ranked(weight), bias, stride, padding, dilation, true, output_padding, groups);
      });
}

}  // namespace

void define_convolutions(Definitions& ops) {
  ops.primitive(
      "rush::convolution(Tensor input, Tensor weight, int[] stride, int[] padding, int[] dilation, int groups, "
      "Epilogue) -> Tensor",
      prepare_convolution);
  ops.primitive(
      "rush::depthwise_transposed(Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, "
      "int[] dilation, int[] output_size) -> Tensor",
      prepare_depthwise_transposed);
  ops.composite(
      "aten::convolution(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, "
      "SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups) -> Tensor",
      convolve);
  ops.composite(
      "aten::_convolution(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, "
      "SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups, bool benchmark, "
      "bool deterministic, bool cudnn_enabled, bool allow_tf32=True) -> Tensor",
      [](const Tensor& x, const Tensor& weight, const Tensor& bias, const Dims& stride, const Dims& padding,
         const Dims& dilation, bool transposed, const Dims& output_padding, int64_t groups, Unused, Unused, Unused,
         Unused) { return convolve(x, weight, bias, stride, padding, dilation, transposed, output_padding, groups); });
  ops.composite(
      "aten::_convolution_mode(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, str padding, "
      "SymInt[] dilation, SymInt groups) -> Tensor",
      convolve_in_mode);
  for (const int64_t rank : {1, 2, 3}) define_for_rank(ops, rank);
}

}  // namespace rush::ops
