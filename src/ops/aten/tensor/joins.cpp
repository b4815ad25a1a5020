#include <algorithm>

#include "core/copy.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using Tensors = std::vector<Tensor>;

void prepare_cat(Step& step, Tensors tensors, int64_t dim) {
  check(!tensors.empty(), "there are no tensors to join");
  DType dtype = tensors[0].dtype();
  for (const Tensor& x : tensors) dtype = promote(dtype, x.dtype());
  // For old code's sake, a tensor of the shape [0] joins with anything.
  std::erase_if(tensors, [](const Tensor& x) { return x.sizes() == Dims{0}; });
  if (tensors.empty()) return void(step.output(dtype, {0}));

  check(tensors[0].dim() > 0, "tensors with no dimensions can't be joined");
  dim = wrap_dim(dim, tensors[0].dim());
  Dims sizes = tensors[0].sizes().with(dim, 0);
  for (const Tensor& x : tensors) {
    check(x.dim() == sizes.size() && x.sizes().with(dim, sizes[dim]) == sizes,
          "the shapes {} and {} differ outside dimension {}", tensors[0].sizes(), x.sizes(), dim);
    sizes[dim] = checked_add(sizes[dim], x.size(dim));
  }
  const auto interleaved = [](const Tensor& x) { return has_channels_innermost(x.type()); };
  const auto layout = [&](bool last) {
    return last ? channels_last(dtype, sizes) : TensorType::contiguous(dtype, sizes);
  };
  const TensorType* placed = step.next_layout();
  const TensorType written =
      placed != nullptr ? *placed : layout(std::any_of(tensors.begin(), tensors.end(), interleaved));
  const bool image = sizes.size() == 4 || sizes.size() == 5;
  const Operand out = step.output(layout(image && std::all_of(tensors.begin(), tensors.end(), interleaved)), written);

  struct Part {
    Operand from;
    int64_t offset;
    StridedCopy copy;
  };
  std::vector<Part> parts;
  int64_t offset = 0;
  for (const Tensor& x : tensors) {
    parts.push_back({step.input(x, x.type()), offset, StridedCopy({dtype, x.sizes(), written.strides}, x.type())});
    offset += x.size(dim) * written.strides[dim] * size_of(dtype);
  }
  step.run([out, parts = std::move(parts)](const Memory& m) {
    for (const Part& part : parts) {
      std::byte* to = m.get<std::byte>(out) + part.offset;
      if (to != m.get<std::byte>(part.from)) part.copy(to, m.get<void>(part.from));  // A plan may have it made there.
    }
  });
}

Tensor stack_along(Tensors tensors, int64_t dim) {
  for (const Tensor& x : tensors) {
    check(x.sizes() == tensors[0].sizes(), "the shapes {} and {} differ", tensors[0].sizes(), x.sizes());
  }
  for (Tensor& x : tensors) x = unsqueeze(x, dim);
  return cat(tensors, dim);
}

/// `x` with dimensions of size 1 added as NumPy adds them, up to a rank of 1, 2 or 3.
Tensor at_least(Tensor x, int64_t rank) {
  while (x.dim() < rank) x = unsqueeze(x, x.dim() < 2 ? 0 : 2);
  return x;
}

Tensors all_at_least(Tensors tensors, int64_t rank) {
  for (Tensor& x : tensors) x = at_least(x, rank);
  return tensors;
}

Tensor stack_horizontally(const Tensors& tensors) {
  return cat(all_at_least(tensors, 1), !tensors.empty() && tensors[0].dim() > 1 ? 1 : 0);
}

Tensor stack_columns(Tensors tensors) {
  for (Tensor& x : tensors) x = x.dim() < 2 ? reshape(x, {x.numel(), 1}) : x;
  return cat(tensors, 1);
}

}  // namespace

void define_joins(Definitions& ops) {
  ops.primitive("aten::cat(Tensor[] tensors, int dim=0) -> Tensor", prepare_cat);
  ops.alias("aten::concat", "aten::cat");
  ops.alias("aten::concatenate", "aten::cat");
  ops.composite("aten::stack(Tensor[] tensors, int dim=0) -> Tensor", stack_along);
  ops.composite("aten::hstack(Tensor[] tensors) -> Tensor", stack_horizontally);
  ops.composite("aten::vstack(Tensor[] tensors) -> Tensor",
                [](const Tensors& xs) { return cat(all_at_least(xs, 2), 0); });
  ops.alias("aten::row_stack", "aten::vstack");
  ops.composite("aten::dstack(Tensor[] tensors) -> Tensor",
                [](const Tensors& xs) { return cat(all_at_least(xs, 3), 2); });
  ops.composite("aten::column_stack(Tensor[] tensors) -> Tensor", stack_columns);

  for (const int64_t rank : {1, 2, 3}) {
    ops.composite(fmt::format("aten::atleast_{}d(Tensor self) -> Tensor", rank),
                  [rank](const Tensor& x) { return at_least(x, rank); });
    ops.composite(fmt::format("aten::atleast_{}d.Sequence(Tensor[] tensors) -> Tensor[]", rank),
                  [rank](const Tensors& tensors) { return all_at_least(tensors, rank); });
  }
}

}  // namespace rush::ops
