#include <algorithm>

#include "base/integers.h"
#include "core/copy.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/aten/tensor/segmented_copy.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

void prepare_flip(Step& step, const Tensor& x, const Dims& dims) {
  Segmentation segments = whole(x);
  Dims seen;
  for (const int64_t dim : dims) {
    const int64_t d = wrap_dim(dim, x.dim());
    check(!seen.contains(d), "{} repeats a dimension", dims);
    seen.push_back(d);
    if (x.dim() > 0) segments[d] = {{x.size(d), x.size(d) - 1, -1}};
  }
  const TensorType type{x.dtype(), x.sizes(), strides_in(kPreserve, x.type())};
  prepare_segmented_copy(step, x, segments, step.output(type, type), type);
}

void prepare_roll(Step& step, const Tensor& x, const Dims& shifts, const Dims& dims) {
  check(shifts.size() == dims.size(), "the shifts {} and the dimensions {} differ in length", shifts, dims);
  const TensorType written{x.dtype(), x.sizes(), strides_in(kPreserve, x.type())};
  const Operand out = step.output(image_like(x.type(), x.sizes()), written);
  if (!step.needs_kernel()) return;
  Segmentation segments = whole(x);
  for (int64_t i = 0; i < dims.size(); ++i) {
    const int64_t size = x.size(dims[i]);
    std::vector<Segment>& along = segments[wrap_dim(dims[i], x.dim())];
    // A dimension may be named twice, and its shifts then add up.
    const int64_t first = floor_mod(along[0].from - shifts[i] % size, size);
    along = {{size - first, first}, {first, 0}};
  }
  prepare_segmented_copy(step, x, segments, out, written);
}

Tensor roll(const Tensor& x, const Dims& shifts, const Dims& dims) {
  if (!dims.empty()) return call("rush::roll", x, shifts, dims);
  return view(call("rush::roll", reshape(x, {x.numel()}), shifts, Dims{0}), x.sizes());
}

Tensor rotate(const Tensor& x, int64_t turns, const Dims& dims) {
  check(dims.size() == 2 && wrap_dim(dims[0], x.dim()) != wrap_dim(dims[1], x.dim()),
        "{} must be two different dimensions of {}", dims, x.sizes());
  turns = floor_mod(turns, 4);
  if (turns == 0) return call("aten::clone", x, kw("memory_format", int64_t{kContiguous}));
  if (turns == 2) return call("aten::flip", x, dims);
  return transpose(call("aten::flip", x, Dims{dims[turns == 1 ? 1 : 0]}), dims[0], dims[1]);
}

/// `type` with dimension `dim` cut into `outer` runs of `inner`.
TensorType cut(TensorType type, int64_t dim, int64_t outer, int64_t inner) {
  type.sizes[dim] = inner;
  type.sizes.insert(dim, outer);
  type.strides.insert(dim, checked_mul(type.strides[dim], inner));
  return type;
}

/// [..., C, H * factor, W * factor] seen as [..., C, H, factor, W, factor].
TensorType cells_of_image(const TensorType& type, int64_t factor) {
  const int64_t rows = type.sizes.size() - 2;
  return cut(cut(type, rows + 1, type.sizes[rows + 1] / factor, factor), rows, type.sizes[rows] / factor, factor);
}

/// [..., C * factor * factor, H, W] seen likewise.
TensorType cells_of_channels(const TensorType& type, int64_t factor) {
  const int64_t channels = type.sizes.size() - 3;
  const int64_t area = factor * factor;
  const TensorType parts = cut(cut(type, channels, type.sizes[channels] / area, area), channels + 1, factor, factor);
  const auto reorder = [&](const Dims& dims) {
    const Dims last = dims.slice(channels);
    return dims.slice(0, channels) + Dims{last[0], last[3], last[1], last[4], last[2]};
  };
  return {type.dtype, reorder(parts.sizes), reorder(parts.strides)};
}

void prepare_regrouping(Step& step, const Tensor& x, const TensorType& from, const TensorType& result,
                        const TensorType& to) {
  const Operand in = step.input(x, x.type());
  const Operand out = step.output(result, result);
  step.run([=, copy = StridedCopy(to, from)](const Memory& m) { copy(m.get<void>(out), m.get<void>(in)); });
}

/// The same between an image's cells and its channels. Where the channels are innermost, one copy would transpose a
/// tiny matrix for each pixel. So one transposes whole lines, and another moves whole pixels.
[[gnu::cold]] void prepare_cell_regrouping(Step& step, const Tensor& x, const TensorType& from,
                                           const TensorType& result, const TensorType& to) {
  if (x.dim() != 4 || size_of(x.dtype()) != sizeof(float) || !has_channels_innermost(x.type()) || x.numel() == 0)
    return prepare_regrouping(step, x, from, result, to);
  const TensorType lines{x.dtype(), from.sizes, dense_strides(from.sizes, {0, 2, 3, 5, 4, 1})};
  // Pixels go to one column of the cells at a time, which makes a long run of them.
  const int64_t passes = to.strides[1] == 1 ? to.sizes[5] : 1;
  const Dims part = to.sizes.with(5, to.sizes[5] / passes);
  const StridedCopy second({x.dtype(), part, to.strides}, {x.dtype(), part, lines.strides});
  const Operand in = step.input(x, x.type());
  const Operand out = step.output(result, result);
  const Operand between = step.scratch(checked_mul(x.numel(), sizeof(float)));
  step.run(
      [=, first = StridedCopy(lines, from), to_step = to.strides[5], from_step = lines.strides[5]](const Memory& m) {
        first(m.get<void>(between), m.get<void>(in));
        for (int64_t i = 0; i < passes; ++i)
          second(m.get<float>(out) + i * to_step, m.get<float>(between) + i * from_step);
      });
}

void prepare_pixel_shuffle(Step& step, const Tensor& x, int64_t factor) {
  check(x.dim() >= 3 && factor > 0 && x.size(-3) % checked_mul(factor, factor) == 0,
        "the channels of the input {} must be a multiple of the square of the factor {}", x.sizes(), factor);
  const Dims image = {x.size(-3) / (factor * factor), checked_mul(x.size(-2), factor), checked_mul(x.size(-1), factor)};
  const TensorType result = image_like(x.type(), x.sizes().slice(0, x.dim() - 3) + image);
  prepare_cell_regrouping(step, x, cells_of_channels(x.type(), factor), result, cells_of_image(result, factor));
}

void prepare_pixel_unshuffle(Step& step, const Tensor& x, int64_t factor) {
  check(x.dim() >= 3 && factor > 0 && x.size(-2) % factor == 0 && x.size(-1) % factor == 0,
        "the height and width of the input {} must be multiples of the factor {}", x.sizes(), factor);
  const Dims image = {checked_mul(x.size(-3), checked_mul(factor, factor)), x.size(-2) / factor, x.size(-1) / factor};
  const TensorType result = image_like(x.type(), x.sizes().slice(0, x.dim() - 3) + image);
  prepare_cell_regrouping(step, x, cells_of_image(x.type(), factor), result, cells_of_channels(result, factor));
}

void prepare_channel_shuffle(Step& step, const Tensor& x, int64_t groups) {
  check(x.dim() >= 3 && groups > 0 && x.size(1) % groups == 0, "the channels of the input {} don't make {} groups",
        x.sizes(), groups);
  const int64_t members = x.size(1) / groups;
  const TensorType result = image_like(x.type(), x.sizes());
  TensorType from = cut(x.type(), 1, groups, members);
  std::swap(from.sizes[1], from.sizes[2]);
  std::swap(from.strides[1], from.strides[2]);
  prepare_regrouping(step, x, from, result, cut(result, 1, members, groups));
}

}  // namespace

void define_rearrangements(Definitions& ops) {
  ops.primitive("aten::flip(Tensor self, int[] dims) -> Tensor", prepare_flip);
  ops.composite("aten::flipud(Tensor self) -> Tensor", [](const Tensor& x) { return call("aten::flip", x, Dims{0}); });
  ops.composite("aten::fliplr(Tensor self) -> Tensor", [](const Tensor& x) { return call("aten::flip", x, Dims{1}); });
  ops.composite("aten::rot90(Tensor self, int k=1, int[] dims=[0, 1]) -> Tensor", rotate);
  ops.primitive("rush::roll(Tensor self, int[] shifts, int[] dims) -> Tensor", prepare_roll);
  ops.composite("aten::roll(Tensor self, SymInt[1] shifts, int[1] dims=[]) -> Tensor", roll);

  ops.primitive("aten::pixel_shuffle(Tensor self, int upscale_factor) -> Tensor", prepare_pixel_shuffle);
  ops.primitive("aten::pixel_unshuffle(Tensor self, int downscale_factor) -> Tensor", prepare_pixel_unshuffle);
  ops.primitive("aten::channel_shuffle(Tensor self, SymInt groups) -> Tensor", prepare_channel_shuffle);
  ops.alias("aten::native_channel_shuffle", "aten::channel_shuffle");
}

}  // namespace rush::ops
