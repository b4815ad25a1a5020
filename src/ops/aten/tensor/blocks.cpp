#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

void require_pairs(const Dims& kernel, const Dims& dilation, const Dims& padding, const Dims& stride) {
  const auto at_least = [](const Dims& pair, int64_t least) {
    return pair.size() == 2 && pair[0] >= least && pair[1] >= least;
  };
  check(at_least(kernel, 1) && at_least(dilation, 1) && at_least(stride, 1) && at_least(padding, 0),
        "the kernel {}, the dilation {} and the stride {} must be positive pairs, and the padding {} not negative",
        kernel, dilation, stride, padding);
}

Tensor pad_image(const Tensor& x, int64_t rows, int64_t columns) {
  return call("aten::constant_pad_nd", x, Dims{columns, columns, rows, rows});
}

/// A view of [..., H, W] as [..., kernel rows, kernel columns, block rows, block columns].
Tensor sliding_blocks(Tensor x, const Dims& kernel, const Dims& dilation, const Dims& stride) {
  const int64_t first = x.dim() - 2;
  for (const int64_t d : {0, 1}) {
    const int64_t reach = checked_add(checked_mul(kernel[d] - 1, dilation[d]), 1);
    x = transpose(slice(call("aten::unfold", x, first + d, reach, stride[d]), -1, {}, {}, dilation[d]), first + d, -1);
  }
  return x;
}

Tensor im2col(const Tensor& x, const Dims& kernel, const Dims& dilation, const Dims& padding, const Dims& stride) {
  require_pairs(kernel, dilation, padding, stride);
  check(x.dim() == 3 || x.dim() == 4, "the input {} must have 3 or 4 dimensions", x.sizes());
  const Tensor padded = padding == Dims{0, 0} ? x : pad_image(x, padding[0], padding[1]);
  const Tensor blocks = sliding_blocks(padded, kernel, dilation, stride);
  return flatten(flatten(copy_as(blocks, TensorType::contiguous(x.dtype(), blocks.sizes())), -2), -4, -2);
}

Tensor col2im(const Tensor& x, const Dims& image, const Dims& kernel, const Dims& dilation, const Dims& padding,
              const Dims& stride) {
  require_pairs(kernel, dilation, padding, stride);
  check(x.dim() == 2 || x.dim() == 3, "the input {} must have 2 or 3 dimensions", x.sizes());
  check(image.size() == 2, "the output size {} must be a pair", image);
  Dims padded;
  for (const int64_t d : {0, 1}) padded.push_back(checked_add(image[d], checked_mul(padding[d], 2)));
  const Tensor pixels = sliding_blocks(view(arange(padded.product()), padded), kernel, dilation, stride);
  const int64_t blocks = pixels.size(2) * pixels.size(3);
  check(x.size(-2) % kernel.product() == 0 && x.size(-1) == blocks,
        "the input {} must hold {} blocks of whole {} kernels", x.sizes(), blocks, kernel);

  const Dims planes = x.sizes().slice(0, x.dim() - 2) + Dims{x.size(-2) / kernel.product()};
  const Tensor sums = call("aten::index_add", zeros(planes + Dims{padded.product()}, x.dtype()), -1, flatten(pixels),
                           reshape(x, planes + Dims{pixels.numel()}));
  return pad_image(view(sums, planes + padded), -padding[0], -padding[1]);
}

}  // namespace

void define_blocks(Definitions& ops) {
  ops.composite(
      "aten::im2col(Tensor self, int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride) -> Tensor",
      im2col);
  ops.composite(
      "aten::col2im(Tensor self, SymInt[2] output_size, int[2] kernel_size, int[2] dilation, int[2] padding, "
      "int[2] stride) -> Tensor",
      col2im);
}

}  // namespace rush::ops
