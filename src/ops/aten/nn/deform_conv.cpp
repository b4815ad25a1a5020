#include "ops/aten/nn/windows.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// `[output, tap]`: where each tap of each output would read, if it weren't moved.
Tensor tap_positions(const kernels::Window& window, DType dtype) {
  return unsqueeze(arange(window.output, dtype) * window.stride - window.padding, 1) +
         arange(window.taps, dtype) * window.dilation;
}

/// Samples each tap's input, lays the samples out as one whole window for each output, and convolves those.
Tensor deform_conv2d(const Tensor& x, const Tensor& weight, const Tensor& offset, const Tensor& mask,
                     const Tensor& bias, int64_t stride_h, int64_t stride_w, int64_t pad_h, int64_t pad_w,
                     int64_t dilation_h, int64_t dilation_w, int64_t groups, int64_t offset_groups, bool use_mask) {
  check(x.dim() == 4 && weight.dim() == 4, "the input {} and the weight {} must have 4 dimensions", x.sizes(),
        weight.sizes());
  check(offset_groups > 0 && x.size(1) % offset_groups == 0, "the channels of {} can't be split into {} offset groups",
        x.sizes(), offset_groups);
  const Sliding sliding = Sliding::checked(2, {stride_h, stride_w}, {pad_h, pad_w}, {dilation_h, dilation_w});
  const kernels::Window down = sliding.along(0, x, weight);
  const kernels::Window across = sliding.along(1, x, weight);
  const int64_t images = checked_mul(x.size(0), offset_groups);
  const Dims patches{down.output, down.taps, across.output, across.taps};

  // Turns `values` numbers for each tap of each output into `[image, row, column, value]`.
  const auto arrange = [&](const Tensor& given, int64_t values, std::string_view name) {
    const int64_t channels = Dims{offset_groups, down.taps, across.taps, values}.product();
    const Dims needed{x.size(0), channels, down.output, across.output};
    check(given.sizes() == needed, "the {} is {}, but must be {}", name, given.sizes(), needed);
    require_same_dtype(x, given, name);
    return permute(reshape(given, {images, down.taps, across.taps, values, down.output, across.output}),
                   {0, 4, 1, 5, 2, 3});
  };
  const DType computed = compute_dtype(x.dtype());
  const Tensor moves = arrange(offset, 2, "offset");
  const Tensor rows = select(moves, -1, 0) + view(tap_positions(down, computed), patches.slice(0, 2) + Dims{1, 1});
  const Tensor columns = select(moves, -1, 1) + tap_positions(across, computed);
  const Dims canvas{patches.slice(0, 2).product(), patches.slice(2).product()};
  const Tensor points = reshape(stack({columns, rows}, -1), Dims{images} + canvas + Dims{2});

  const Tensor parts = reshape(x, Dims{images, x.size(1) / offset_groups} + x.sizes().slice(2));
  Tensor samples = call("rush::sample", parts, points, kw("interpolation_mode", 0), kw("padding_mode", 0),
                        kw("align_corners", true));
  if (use_mask) samples = samples * reshape(arrange(mask, 1, "mask"), Dims{images, 1} + canvas);
  return contiguous(call("aten::conv2d", reshape(samples, x.sizes().slice(0, 2) + canvas), weight, bias,
                         weight.sizes().slice(2), kw("groups", groups)));
}

}  // namespace

void define_deform_conv(Definitions& ops) {
  ops.composite(
      "torchvision::deform_conv2d(Tensor input, Tensor weight, Tensor offset, Tensor mask, Tensor bias, "
      "SymInt stride_h, SymInt stride_w, SymInt pad_h, SymInt pad_w, SymInt dilation_h, SymInt dilation_w, "
      "SymInt groups, SymInt offset_groups, bool use_mask) -> Tensor",
      deform_conv2d);
}

}  // namespace rush::ops
